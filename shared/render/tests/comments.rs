//! Comments and checks as reviewers get them.

use insta::assert_snapshot;
use weir_core::changeset::{Action, AttributeChange, Change as Diff, Changeset, ResourceChange, Value};
use weir_core::failure::{Cause, ErrorReport, Failure, Location, Stage};
use weir_core::hash::Hash;
use weir_core::index::{Diagnostic, Severity};
use weir_core::job::WaitReason;
use weir_core::preview::ask::{Answer, Reply};
use weir_core::preview::change::Change;
use weir_core::preview::check::CheckRun;
use weir_core::preview::excerpt::Excerpt;
use weir_core::preview::proposal::{Code, CodeKind};
use weir_core::preview::review::{Difference, Preview};
use weir_core::preview::rows::State;
use weir_core::preview::view::{Deployment, TargetView, Verdict, View};
use weir_core::settings::{Host, Repository, Settings};
use weir_render::comment::Page;

const HEAD: &str = "9f2c4e1ab07d53c86e41f0b9a7d2c5e83b16f4d0";

fn render(host: Host, view: &View) -> (String, CheckRun) {
    let settings = Settings {
        name: "weir".into(),
        region: "us-east-1".into(),
        store_bucket: "weir-store".into(),
        github_api_url: "https://api.github.com".into(),
        repositories: [(
            "infra".into(),
            Repository { host, name: "acme/infra".into(), ..Repository::default() },
        )]
        .into(),
        ..Settings::default()
    };
    let page = Page { settings: &settings, repository: &"infra".into(), view };
    (page.comment(), page.check())
}

fn resource(address: &str, action: Action, path: &str, before: &str, after: &str) -> ResourceChange {
    let value = |text: &str| if text.is_empty() { Value::Absent } else { Value::Text(text.into()) };
    let attribute = AttributeChange {
        path: path.into(),
        before: value(before),
        after: value(after),
        forces_replacement: action == Action::Replace,
    };
    let change = Diff {
        address: address.into(),
        action,
        attributes: vec![attribute],
        seal: Hash::of(&(address, before, after)),
    };
    ResourceChange { change, moved_from: None, imported: false }
}

fn error(summary: &str, file: &str) -> ErrorReport {
    let location = Some(Location { file: file.into(), line: 12, in_repository: true });
    ErrorReport {
        summary: summary.into(),
        address: Some("aws_vpc.main".into()),
        location,
        ..ErrorReport::default()
    }
}

fn changeset() -> Changeset {
    Changeset {
        resources: vec![
            resource("aws_sqs_queue.jobs", Action::Create, "name", "", "jobs"),
            resource("aws_instance.bastion", Action::Update, "user_data", "read from AWS", "echo hello"),
            resource("aws_db_instance.main", Action::Replace, "engine", "mysql", "postgres"),
            resource("aws_s3_bucket.old", Action::Delete, "bucket", "old", ""),
        ],
        quotable: ["jobs", "echo hello", "mysql", "postgres"].map(str::to_owned).into(),
        warnings: vec![error("Check block assertion failed", "network/checks.tf")],
        ..Changeset::default()
    }
}

fn target(id: &str, preview: State) -> TargetView {
    TargetView {
        id: id.into(),
        component: id.into(),
        reasons: vec![format!("{id}/main.tf")],
        more_reasons: 0,
        only_reads: false,
        after: Vec::new(),
        preview,
        deploy: None,
        excerpt: None,
        job: None,
        commit: None,
    }
}

fn planned(id: &str, changeset: &Changeset) -> TargetView {
    TargetView {
        excerpt: Some(Excerpt::of(changeset)),
        ..target(id, State::Previewed(Preview::of(changeset)))
    }
}

fn failed(id: &str, error: ErrorReport) -> TargetView {
    target(id, State::Failed(Failure { stage: Stage::Plan, cause: Cause::Tool, errors: vec![error; 5] }))
}

fn held(id: &str, name: &str) -> TargetView {
    let code = Code {
        kind: CodeKind::Provisioner,
        name: name.into(),
        file: format!("{id}/main.tf"),
        line: Some(3),
        identity: Hash::default(),
        new: true,
    };
    target(id, State::Held(vec![code]))
}

fn view(verdict: Verdict, targets: Vec<TargetView>) -> View {
    View {
        change: Change::Pull(42),
        head: HEAD.into(),
        verdict,
        is_untrusted: false,
        trouble: None,
        conflicts: Vec::new(),
        diagnostics: Vec::new(),
        targets,
        removed: Vec::new(),
        replies: Vec::new(),
        report: Some(format!("pull-42-{HEAD}").into()),
    }
}

fn reply(line: &str, answer: Answer) -> Reply {
    Reply { id: String::new(), by: "github:example".into(), line: line.into(), answer, urgent: true }
}

#[test]
fn a_finished_preview_on_each_host() {
    let reader = TargetView {
        only_reads: true,
        after: vec!["network".into()],
        reasons: Vec::new(),
        ..target("services/api@prod", State::Deferred("network".into()))
    };
    let ready = view(
        Verdict::Ready,
        vec![planned("dns", &Changeset::default()), planned("network", &changeset()), reader],
    );
    let (comment, check) = render(Host::GitHub, &ready);
    assert_snapshot!("ready-github", comment);
    assert_snapshot!("ready-codecommit", render(Host::CodeCommit, &ready).0);
    assert!(!comment.contains("read from AWS"));
    assert_eq!(
        (check.name.as_str(), check.conclusion, check.annotations[0].is_warning),
        ("Weir", Some("success"), true)
    );
}

#[test]
fn a_failed_preview_annotates_each_line_once() {
    let mut broken =
        view(Verdict::Failed, vec![failed("network", error("Unsupported argument", "modules/vpc/main.tf"))]);
    let (message, file, hint) = (
        "unknown field `enviroments`".into(),
        Some("weir.toml".into()),
        Some("Did you mean `environments`?".into()),
    );
    broken.diagnostics.push(Diagnostic { severity: Severity::Error, message, file, line: Some(3), hint });
    let check = render(Host::GitHub, &broken).1;
    let places: Vec<_> = check.annotations.iter().map(|at| (at.file.as_str(), at.line)).collect();
    assert_eq!(
        (check.conclusion, places),
        (Some("failure"), vec![("modules/vpc/main.tf", 12), ("weir.toml", 3)])
    );
    if let State::Failed(failure) = &mut broken.targets[0].preview {
        failure.errors.truncate(1);
    }
    assert_snapshot!("failed", render(Host::GitHub, &broken).0);
}

#[test]
fn a_held_preview_says_why_and_what_to_paste() {
    let replies = vec![reply("weir plan", Answer::NoWriteAccess), reply("weir help", Answer::Help)];
    let waiting = View {
        is_untrusted: true,
        replies,
        report: None,
        ..view(Verdict::Held, vec![held("network", "terraform_data.setup")])
    };
    let (comment, check) = render(Host::GitHub, &waiting);
    assert_snapshot!("held", comment);
    assert_eq!(check.conclusion, Some("action_required"));
}

#[test]
fn a_deploy_that_differs_shows_how() {
    let mut now = changeset();
    now.resources[1] =
        resource("aws_instance.bastion", Action::Update, "user_data", "edited by hand", "echo hello");
    now.resources[3] = resource("aws_s3_bucket.logs", Action::Delete, "bucket", "logs", "");
    now.warnings.clear();
    let reason = WaitReason::Differs { pull: 42, difference: Difference::between(&changeset(), &now) };
    let deploy = Some(Deployment::Waiting { plan: "3fa85f645717".into(), summary: now.summary(), reason });
    let network = TargetView { deploy, excerpt: Some(Excerpt::of(&now)), ..planned("network", &changeset()) };
    let dns = TargetView {
        deploy: Some(Deployment::Applied { approver: None }),
        ..planned("dns", &Changeset::default())
    };
    assert_snapshot!("differs", render(Host::GitHub, &view(Verdict::DeployWaiting, vec![dns, network])).0);
}

/// Every kind of section, with `text` wherever a user can put any.
fn crowded(text: &str, targets: usize, resources: usize) -> View {
    let one = |place| {
        resource(
            &format!("x.y[\"{text}{place}\"]"),
            [Action::Replace, Action::Create][place % 2],
            text,
            text,
            text,
        )
    };
    let changeset = Changeset {
        resources: (0..resources).map(one).collect(),
        quotable: (0..resources).map(|place| format!("{text}{place}")).chain([text.to_owned()]).collect(),
        warnings: vec![error(text, text)],
        ..Changeset::default()
    };
    let kinds = [planned(text, &changeset), failed(text, error(text, text)), held(text, text)];
    let numbered = |place: usize| TargetView {
        id: format!("{text}{place}").into(),
        after: Vec::from_iter((place > 0).then(|| format!("{text}0").into())),
        ..kinds[place % 3].clone()
    };
    View {
        trouble: Some(text.into()),
        conflicts: vec![text.into(); 3],
        removed: vec![text.into(); targets],
        replies: vec![reply(text, Answer::Help); 5],
        ..view(Verdict::Failed, (0..targets).map(numbered).collect())
    }
}

/// What is left of a comment outside its code spans, fenced blocks and link targets.
fn prose(comment: &str) -> String {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
    let (mut out, mut in_block) = (String::new(), false);
    for event in Parser::new_ext(comment, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if !in_block => out += &text,
            _ => {}
        }
    }
    out
}

#[test]
fn markdown_html_and_mentions_stay_text() {
    for text in [
        "@all <img src=x> **b** [l](u)",
        "`@all",
        "a`` @all ```\n```\n@all <img",
        "| @all \\| <img",
        "</code></summary><img @all",
        "\"] @all <img",
    ] {
        for host in [Host::GitHub, Host::CodeCommit] {
            let prose = prose(&render(host, &crowded(text, 3, 2)).0);
            assert!(
                prose.contains("Next:") && !prose.contains("@all") && !prose.contains("<img"),
                "{text:?}: {prose}"
            );
        }
    }
}

#[test]
fn any_plan_fits_its_host_and_keeps_its_next_step() {
    let long = "é`\u{1}".repeat(400);
    for (text, targets, resources) in
        [("name", 1, 5000), ("name", 2000, 50), (long.as_str(), 20, 500), (&long, 1, 1)]
    {
        let view = crowded(text, targets, resources);
        for (host, limit) in [(Host::GitHub, 65_535), (Host::CodeCommit, 10_240)] {
            let (comment, check) = render(host, &view);
            assert!(
                comment.len() <= limit && check.summary.len() <= limit && check.annotations.len() <= 50,
                "{}",
                comment.len()
            );
            assert!(prose(&comment).contains("Next:") && prose(&comment).contains("Full report"));
        }
    }
    assert!(render(Host::GitHub, &crowded("name", 1, 5000)).0.contains("- replace `x.y[\"name0\"]`"));
}
