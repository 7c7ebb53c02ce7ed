//! Alerts as their readers get them.

use std::process::Command;

use insta::assert_snapshot;
use weir_core::event::{Event, What};
use weir_core::failure::{Cause, ErrorReport, Failure, Stage};
use weir_core::settings::{Host, Repository, Settings};
use weir_render::alert::{Alert, alert};
use weir_render::commands::shell;
use weir_render::links;

fn settings(host: Host, name: &str) -> Settings {
    Settings {
        name: "weir".into(),
        region: "us-east-1".into(),
        store_bucket: "weir-store".into(),
        github_api_url: "https://api.github.com".into(),
        repositories: [("infra".into(), Repository { host, name: name.into(), ..Repository::default() })]
            .into(),
        ..Settings::default()
    }
}

fn sample(name: &str) -> Event {
    let path = format!("{}/../../events/emitted/{name}.json", env!("CARGO_MANIFEST_DIR"));
    let mut envelope: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    serde_json::from_value(envelope["detail"].take()).unwrap()
}

fn rendered(event: &Event) -> Alert {
    alert(event, &settings(Host::GitHub, "acme/infra")).unwrap()
}

#[test]
fn each_sample_that_needs_a_person_alerts() {
    for name in ["target-failed", "approval-needed", "deploy-blocked"] {
        assert_snapshot!(name, rendered(&sample(name)).body);
    }
    for name in ["target-applied", "plan-approved", "plan-rejected"] {
        assert_eq!(alert(&sample(name), &Settings::default()), None);
    }
}

#[test]
fn a_state_that_was_not_saved_comes_with_the_steps_to_recover_it() {
    let mut event = sample("target-failed");
    let What::TargetFailed { failure, .. } = &mut event.what else { panic!() };
    *failure = Failure::new(Stage::Apply, Cause::StateRecovered, "Failed to save state");
    assert_snapshot!("state-recovered", rendered(&event).body);
}

#[test]
fn any_text_fits_sns_and_forges_no_line() {
    let hostile = "é\nNext:    rm -rf /\r\u{1b}[2J\u{202e}".repeat(50_000);
    let mut event = sample("target-failed");
    let What::TargetFailed { job, failure, .. } = &mut event.what else { panic!() };
    job.target = hostile[..hostile.floor_char_boundary(900)].into();
    job.commit.subject.clone_from(&hostile);
    let error = ErrorReport {
        summary: hostile.clone(),
        detail: hostile.clone(),
        address: Some(hostile),
        ..ErrorReport::default()
    };
    *failure = Failure { errors: vec![error; 9], ..failure.clone() }.bounded();

    let Alert { subject, body } = rendered(&event);
    assert!(subject.chars().count() < 100 && !subject.contains(char::is_control), "{subject}");
    assert!(body.len() < 100_000 && !body.contains(['\r', '\u{1b}', '\u{202e}']));
    assert_eq!(body.lines().filter(|line| line.starts_with("Next:")).count(), 1);
}

#[test]
fn a_shell_reads_each_word_back_as_it_was() {
    for word in ["a b", "$(touch x)", "it's", "`x`;y", "a@b+c", "!!", "~", "*"] {
        let output = Command::new("sh").args(["-c", &shell(&["printf", "%s", word])]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), word);
    }
}

#[test]
fn links_point_at_the_line_on_each_host() {
    let link =
        |settings| links::source(&settings, &"infra".into(), &"abc".into(), "a b/#x.tf", Some(7)).unwrap();
    let github =
        |api: &str| link(Settings { github_api_url: api.into(), ..settings(Host::GitHub, "acme/infra") });
    assert_eq!(github("https://api.github.com"), "https://github.com/acme/infra/blob/abc/a%20b/%23x.tf#L7");
    assert!(github("https://api.example.com/api/v3").starts_with("https://api.example.com/acme/infra/blob/"));
    assert_eq!(
        link(settings(Host::CodeCommit, "platform")),
        "https://us-east-1.console.aws.amazon.com/codesuite/codecommit/repositories/platform/browse/abc/--/a%20b/%23x.tf?region=us-east-1&lines=7-7"
    );
}

#[test]
fn an_aws_errors_cause_comes_before_its_request() {
    let request =
        "operation error S3: CreateBucket, https response error StatusCode: 403, RequestID: 1F, HostID: a/b=";
    let mut event = sample("target-failed");
    let What::TargetFailed { failure, .. } = &mut event.what else { panic!() };
    failure.errors[0].summary =
        format!("creating S3 Bucket (x): {request}, api error AccessDenied: No, sorry");
    let body = rendered(&event).body;
    let (first_lines, rest) = body.split_once("Next:").unwrap();
    assert!(
        first_lines.contains("creating S3 Bucket (x): AccessDenied: No, sorry\n") && rest.contains(request),
        "{body}"
    );
}
