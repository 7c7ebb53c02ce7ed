//! CodeBuild.

use std::collections::{BTreeMap, BTreeSet};

use aws_config::SdkConfig;
use aws_sdk_codebuild::types::{self, EnvironmentVariable, StatusType};
use weir_core::build::{self, Build, BuildEnd, Launch};
use weir_core::doctor::quota;
use weir_core::ids::BuildId;
use weir_core::job::{JOB_VARIABLE, JobRef};
use weir_core::settings::Pool;

use crate::Error;
use crate::error::OVER_QUOTA;

/// What `BatchGetBuilds` or `BatchGetProjects` takes at once.
const BATCH: usize = 100;

pub struct Builds(aws_sdk_codebuild::Client);

impl Builds {
    pub fn new(config: &SdkConfig) -> Self {
        Self(aws_sdk_codebuild::Client::new(config))
    }

    pub async fn start(
        &self,
        pool: &Pool,
        image: &str,
        job: &JobRef,
        launch: &Launch,
    ) -> Result<BuildId, Error> {
        let action = "start a build";
        let variable = EnvironmentVariable::builder().name(JOB_VARIABLE).value(job.to_string()).build();
        // Lambda compute refuses any timeout but its own.
        let minutes = (!pool.is_lambda).then_some(launch.minutes);
        let request = (self.0.start_build())
            .project_name(&pool.project)
            .image_override(image)
            .image_pull_credentials_type_override(types::ImagePullCredentialsType::ServiceRole)
            .environment_variables_override(variable.map_err(|error| Error::caused(action, &error))?)
            .set_timeout_in_minutes_override(minutes.and_then(|minutes| minutes.try_into().ok()))
            .idempotency_token(job.id.as_str());
        let started = request.send().await.map_err(|error| Error::sdk(action, &error))?;
        let id = started.build_value.and_then(|build| build.id);
        id.map(BuildId::from).ok_or_else(|| Error::new(action, "CodeBuild named no build").transient())
    }

    /// Whether a start was refused because the account runs as many builds as it may.
    pub fn is_over_quota(error: &Error) -> bool {
        error.code.as_deref() == Some(OVER_QUOTA)
    }

    pub async fn stop(&self, build: &BuildId) -> Result<(), Error> {
        let result = self.0.stop_build().id(build.as_str()).send().await;
        result.map(drop).map_err(|error| Error::sdk(format!("stop the build {build}"), &error))
    }

    /// The names of the quotas that these projects' builds count against.
    pub async fn quota_names(&self, projects: &[String]) -> Result<BTreeSet<String>, Error> {
        let (action, mut names) = ("read Weir's CodeBuild projects", BTreeSet::new());
        for batch in projects.chunks(BATCH) {
            let request = self.0.batch_get_projects().set_names(Some(batch.to_vec()));
            let answer = request.send().await.map_err(|error| Error::sdk(action, &error))?;
            if let [missing, ..] = answer.projects_not_found() {
                return Err(Error::new(action, format!("{missing} does not exist; apply the module again")));
            }
            let environments = answer.projects().iter().filter_map(types::Project::environment);
            names
                .extend(environments.map(|it| quota::name(it.r#type().as_str(), it.compute_type().as_str())));
        }
        Ok(names)
    }

    /// `None` for each build that CodeBuild does not know.
    pub async fn read(&self, ids: &[BuildId]) -> Result<BTreeMap<BuildId, Option<Build>>, Error> {
        let mut builds: BTreeMap<_, _> = ids.iter().map(|id| (id.clone(), None)).collect();
        for batch in ids.chunks(BATCH) {
            let request =
                self.0.batch_get_builds().set_ids(Some(batch.iter().map(ToString::to_string).collect()));
            let answer = request.send().await.map_err(|error| Error::sdk("read builds", &error))?;
            builds.extend(
                answer.builds().iter().filter_map(|found| Some((found.id()?.into(), Some(describe(found))))),
            );
        }
        Ok(builds)
    }
}

fn describe(build: &types::Build) -> Build {
    let variables =
        build.environment().map(types::ProjectEnvironment::environment_variables).unwrap_or_default();
    let job = variables.iter().find(|variable| variable.name() == JOB_VARIABLE);
    // The build's time runs from when it left CodeBuild's queue.
    let queued =
        build.phases().iter().find(|phase| phase.phase_type() == Some(&types::BuildPhaseType::Queued));
    let started = queued.and_then(types::BuildPhase::end_time).or(build.start_time());
    let started = started.map_or(0, aws_sdk_codebuild::primitives::DateTime::secs);
    let is_lambda = build.environment().is_some_and(|found| found.compute_type().as_str().contains("LAMBDA"));
    let asked = build.timeout_in_minutes().and_then(|minutes| minutes.try_into().ok()).unwrap_or(0);
    let minutes = if is_lambda { build::LAMBDA_MINUTES } else { asked };
    Build {
        job: job.and_then(|variable| variable.value().parse().ok()),
        deadline: u64::try_from(started).unwrap_or(0) + minutes * 60,
        end: build
            .build_status()
            .filter(|status| **status != StatusType::InProgress)
            .map(|status| end(build, status)),
    }
}

fn end(build: &types::Build, status: &StatusType) -> BuildEnd {
    let broken = build
        .phases()
        .iter()
        .find(|phase| phase.phase_status().is_some_and(|status| *status != StatusType::Succeeded));
    // A timeout may show only in its phase.
    let status = broken.and_then(types::BuildPhase::phase_status).unwrap_or(status);
    let phase = broken.and_then(types::BuildPhase::phase_type);
    let contexts =
        broken.into_iter().flat_map(types::BuildPhase::contexts).filter_map(types::PhaseContext::message);
    let mut parts = vec![format!(
        "The build {} ended with no result: {status}{}",
        build.id().unwrap_or_default(),
        phase.map(|phase| format!(" in {phase}")).unwrap_or_default(),
    )];
    parts.extend(contexts.filter(|message| !message.is_empty()).map(str::to_owned));
    let stopped = match status {
        StatusType::TimedOut => phase != Some(&types::BuildPhaseType::Queued),
        other => *other == StatusType::Stopped,
    };
    BuildEnd { stopped, description: parts.join(". ") }
}
