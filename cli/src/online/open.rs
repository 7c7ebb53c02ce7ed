//! `weir open`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use serde_json::json;
use url::Url;
use weir_aws::listing::Listed;
use weir_core::ids::{RepositoryId, RunId};
use weir_core::job::{Job, Order};
use weir_core::keys;
use weir_core::preview::change::Change;
use weir_render::report::anchor;

use super::JobChoice;
use super::installation::Installation;
use super::show::chosen_job;
use crate::output::{print, print_json, save_privately};

#[derive(Debug, Args)]
pub struct Choice {
    /// Open the report at this target. By itself, it picks the run of the target's latest job
    target: Option<String>,
    /// The run that had this job
    #[arg(long, value_name = "ID", group = "run")]
    job: Option<String>,
    /// This pull request's latest preview
    #[arg(long, value_name = "NUMBER", group = "run")]
    pull: Option<u64>,
    /// This commit's deploy, or else its preview; the first few digits will do
    #[arg(long, value_name = "SHA", group = "run", value_parser = commit_digits)]
    commit: Option<String>,
    /// Save the report here, and do not open it
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn commit_digits(text: &str) -> Result<String> {
    ensure!(
        text.len() >= 4 && text.bytes().all(|digit| digit.is_ascii_hexdigit()),
        "give at least four digits of the commit's hash"
    );
    Ok(text.to_ascii_lowercase())
}

pub async fn open(installation: &Installation, choice: &Choice, json: bool) -> Result<()> {
    let (repository, run) = chosen_run(installation, choice).await?;
    let html = installation.store.get(&keys::report(&repository, &run), None).await?.with_context(|| {
        format!("run {run} of {repository} has no report: {WHEN_REPORTED}; see `weir status`")
    })?;
    let file = match &choice.output {
        Some(file) => std::fs::write(file, html)
            .map(|()| file.clone())
            .with_context(|| format!("could not write {}", file.display()))?,
        // It stays, because the browser reads it after this has ended.
        None => save_privately("weir-report-", ".html", &html)
            .context("could not write a temporary file; try --output FILE")?,
    };
    if choice.output.is_none() {
        browse(&file, choice.target.as_deref())?;
    }
    if json {
        print_json(&json!({"repository": repository, "run": run, "file": file.to_string_lossy()}))
    } else {
        print(&format!("{}\n", file.display()))
    }
}

const WHEN_REPORTED: &str = "one is written once a run ends, fails or waits, and old ones expire";

async fn chosen_run(installation: &Installation, choice: &Choice) -> Result<(RepositoryId, RunId)> {
    let mut found = Vec::new();
    let sought = match choice {
        Choice { job: Some(id), .. } => {
            for repository in &installation.repositories {
                let job = installation.store.read::<Job>(&keys::job(repository, &id.as_str().into())).await?;
                found.extend(job.map(|job| run_of(&job.order)));
            }
            ensure!(!found.is_empty(), "there is no job {id} that has been started; see `weir status`");
            format!("job {id}")
        }
        Choice { pull: Some(number), .. } => {
            for repository in &installation.repositories {
                let start = RunId::new(Some(&Change::Pull(*number)), &"".into());
                let latest = installation.store.reports(repository, start.as_str()).await?.into_iter().next();
                found.extend(latest.map(|run| (repository.clone(), run.name)));
            }
            Change::Pull(*number).to_string()
        }
        Choice { commit: Some(digits), .. } => {
            for repository in &installation.repositories {
                let runs = installation.store.reports(repository, "").await?;
                found.extend(run_at(&runs, digits)?.map(|run| (repository.clone(), run.clone())));
            }
            format!("commit {digits}")
        }
        Choice { target: Some(target), .. } => {
            let job = chosen_job(installation, &JobChoice { target: target.clone(), job: None }).await?;
            return Ok(run_of(&job.order));
        }
        _ => {
            found.extend(latest_deploy(installation).await?);
            "any deploy".to_owned()
        }
    };
    if let [(first, _), (second, _), ..] = found.as_slice() {
        bail!("both {first} and {second} have {sought}; choose with --repository");
    }
    found.pop().with_context(|| format!("there is no report of {sought}: {WHEN_REPORTED}"))
}

fn run_of(order: &Order) -> (RepositoryId, RunId) {
    (order.job.repository.clone(), order.run())
}

async fn latest_deploy(installation: &Installation) -> Result<Option<(RepositoryId, RunId)>> {
    let mut latest = Vec::new();
    for repository in &installation.repositories {
        let runs = installation.store.reports(repository, "").await?;
        latest.extend(runs.into_iter().find(|run| is_deploy(&run.name)).map(|run| (repository, run)));
    }
    let latest = latest.into_iter().max_by_key(|(_, run)| run.written);
    Ok(latest.map(|(repository, run)| (repository.clone(), run.name)))
}

/// `runs` has the last written first.
fn run_at<'a>(runs: &'a [Listed<RunId>], digits: &str) -> Result<Option<&'a RunId>> {
    let runs: Vec<_> =
        runs.iter().map(|run| &run.name).filter(|run| commit(run).starts_with(digits)).collect();
    if let Some(pair) = runs.windows(2).find(|pair| commit(pair[0]) != commit(pair[1])) {
        bail!("{digits} begins both {} and {}; give more digits", commit(pair[0]), commit(pair[1]));
    }
    Ok(runs.into_iter().min_by_key(|run| !is_deploy(run)))
}

fn commit(run: &RunId) -> &str {
    run.as_str().rsplit('-').next().unwrap_or_default()
}

fn is_deploy(run: &RunId) -> bool {
    commit(run) == run.as_str()
}

fn browse(file: &Path, target: Option<&str>) -> Result<()> {
    let mut url = Url::from_file_path(file).map_err(|()| anyhow!("{} has no URL", file.display()))?;
    url.set_fragment(target.map(|target| anchor(&target.into())).as_deref());
    webbrowser::open(url.as_str()).with_context(|| {
        format!("could not start a browser; set BROWSER, or open {} yourself", file.display())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_names_its_deploy_or_else_its_latest_preview() {
        let runs = ["pull-7-aaaa11", "aaaa11", "pull-9-bbbb11", "pull-8-bbbb11", "bbbb22"]
            .map(|name| Listed { name: name.into(), written: 0, tag: String::new() });
        let at = |digits| run_at(&runs, digits).map(|run| run.map(RunId::as_str));
        assert_eq!(at("aaaa").unwrap(), Some("aaaa11"));
        assert_eq!(at("bbbb1").unwrap(), Some("pull-9-bbbb11"));
        assert_eq!(at("cccc").unwrap(), None);
        assert_eq!(
            at("bbbb").unwrap_err().to_string(),
            "bbbb begins both bbbb11 and bbbb22; give more digits"
        );
    }
}
