//! Alerts as their readers get them.

use std::process::Command;

use insta::assert_snapshot;
use serde_json::{Value, json};
use weir_core::command;
use weir_core::event::{Batch, Event, JobFacts, What};
use weir_core::failure::{Cause, ErrorReport, Failure, Stage};
use weir_core::remedy::Remedy;
use weir_core::rollout::Halt;
use weir_core::settings::{AlertFormat, Binding, Host, Repository, Settings};
use weir_core::task::LostApply;
use weir_render::alert::{Message, alert};
use weir_render::commands::{Commands, shell};
use weir_render::{history, links};

const FORMATS: [AlertFormat; 3] = [AlertFormat::Text, AlertFormat::Json, AlertFormat::Chat];
const ALERTING: [&str; 11] = [
    "target-failed",
    "target-recovered",
    "approval-needed",
    "deploy-blocked",
    "drift-detected",
    "check-failed",
    "targets-removed",
    "state-moved",
    "environment-starved",
    "command-run",
    "test-alert",
];
const QUIET: [&str; 3] = ["target-applied", "plan-approved", "plan-rejected"];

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

fn message(event: &Event, format: AlertFormat) -> Message {
    alert(event, &settings(Host::GitHub, "acme/infra")).unwrap().message(format)
}

fn rendered(event: &Event) -> Message {
    message(event, AlertFormat::Text)
}

fn document(event: &Event, format: AlertFormat) -> Value {
    serde_json::from_str(&message(event, format).body).unwrap()
}

fn failed(edit: impl FnOnce(&mut JobFacts, &mut Failure)) -> Event {
    let mut event = sample("target-failed");
    let What::TargetFailed { job, failure, .. } = &mut event.what else { panic!() };
    edit(job, failure);
    event
}

/// Its title and its next steps.
fn advice(event: &Event) -> String {
    let body = rendered(event).body;
    let steps = body.split_once("\nNext:").unwrap().1.split("\n\n").next().unwrap();
    format!("{}\nNext:{steps}\n\n", body.lines().next().unwrap())
}

#[test]
fn each_sample_that_needs_a_person_alerts() {
    for name in ALERTING {
        assert_snapshot!(name, rendered(&sample(name)).body);
    }
    for name in QUIET {
        assert!(alert(&sample(name), &Settings::default()).is_none());
    }
}

#[test]
fn a_repeated_cause_an_unread_move_and_a_plain_command_need_nobody() {
    for name in ["target-failed", "state-moved", "command-run"] {
        let mut event = sample(name);
        match &mut event.what {
            What::TargetFailed { same_as, .. } => *same_as = Some("earlier".into()),
            What::StateMoved { readers, .. } => readers.clear(),
            What::CommandRun { command: command::Command::Deploy { skip_upstreams, .. }, .. } => {
                *skip_upstreams = false;
            }
            _ => panic!(),
        }
        assert!(alert(&event, &Settings::default()).is_none(), "{name}");
    }
}

#[test]
fn each_event_is_one_line_of_history() {
    let lines: Vec<_> = ALERTING.iter().chain(&QUIET).map(|name| history::line(&sample(name))).collect();
    assert_snapshot!("history", lines.join("\n"));
}

#[test]
fn a_state_that_was_not_saved_comes_with_the_steps_to_recover_it() {
    let event = failed(|_, failure| {
        *failure = Failure::new(Stage::Apply, Cause::StateRecovered, "Failed to save state");
    });
    assert_snapshot!("state-recovered", rendered(&event).body);
}

#[test]
fn a_hook_that_failed_after_the_apply_is_said_not_to_run_again() {
    let warns = |stage| {
        let event = failed(|_, failure| *failure = Failure::new(stage, Cause::Hook, "The hook failed"));
        rendered(&event).body.contains("A retry skips `after_apply` hooks")
    };
    assert_eq!([warns(Stage::Apply), warns(Stage::Plan)], [true, false]);
}

#[test]
fn the_steps_fit_the_task() {
    let cases = [
        ("deploy", false, Stage::Apply, Cause::Died),
        ("deploy", false, Stage::Apply, Cause::Cancelled),
        ("deploy", false, Stage::Plan, Cause::Hook),
        ("destroy", false, Stage::Apply, Cause::TimedOut),
        ("unlock", false, Stage::Init, Cause::Tool),
        ("push_state", false, Stage::Plan, Cause::Tool),
        ("move", false, Stage::Plan, Cause::Refused),
        ("deploy", true, Stage::Apply, Cause::Died),
        ("restore", true, Stage::Apply, Cause::Fault),
        ("check", true, Stage::Plan, Cause::Refused),
    ];
    let describe = |(task, is_promotion, stage, cause): (&str, bool, _, _)| {
        advice(&failed(|job, failure| {
            (job.task, job.is_promotion) = (task.into(), is_promotion);
            job.target = if is_promotion { "parameters:prod" } else { "app" }.into();
            *failure = Failure::new(stage, cause, "It went wrong");
        }))
    };
    assert_snapshot!("tasks", cases.map(describe).concat());
}

#[test]
fn each_remedy_has_its_fix() {
    let lock = |created| json!({"kind": "lock", "id": "7d1e", "who": "root@ip-10-0-0-7", "created": created});
    let remedies = [
        json!({"kind": "import", "address": "aws_iam_role.a[0]"}),
        json!({"kind": "import", "address": "aws_iam_role.a[(not in the source)]", "id": "a"}),
        json!({"kind": "allow", "action": "s3:CreateBucket"}),
        json!({"kind": "allow", "action": "iam:CreateRole", "resource": "arn:aws:iam::1:role/a", "role": "arn:aws:iam::1:user/ci", "denied_by": "a permissions boundary"}),
        lock(json!(1_798_880_050)),
        lock(json!(1_798_881_000)),
        lock(Value::Null),
        json!({"kind": "variable", "name": "size"}),
        json!({"kind": "tool_version", "required": ">= 1.12"}),
        json!({"kind": "lock_file", "provider": "hashicorp/aws"}),
        json!({"kind": "quota", "service": "EC2", "code": "VpcLimitExceeded"}),
        json!({"kind": "wrong_account", "account": "333333333333"}),
        json!({"kind": "profile", "name": "dns"}),
    ];
    let describe = |remedy: Value| {
        let text = advice(&failed(|job, failure| {
            job.target = job.component.as_str().into();
            job.lost_apply = Some(LostApply {
                job: "0b5e".into(),
                build: "weir:1".into(),
                began: 1_798_880_000,
                ended: 1_798_880_100,
            });
            failure.errors[0].remedy = Some(serde_json::from_value(remedy).unwrap());
            failure.errors.push(failure.errors[0].clone());
        }));
        let fix = text.lines().skip(2).take_while(|line| !line.contains("Push a fix"));
        fix.map(str::trim_start).collect::<Vec<_>>().join("\n")
    };
    assert_snapshot!("remedies", remedies.map(describe).join("\n\n"));
}

#[test]
fn resources_that_exist_already_share_their_advice() {
    let text = advice(&failed(|_, failure| {
        let exists = |(address, id): (&str, Option<&str>)| ErrorReport {
            remedy: Some(Remedy::Import { address: address.into(), id: id.map(Into::into) }),
            ..failure.errors[0].clone()
        };
        failure.errors =
            [("x.a", Some("a")), ("x.b", None), ("x.c[?]", None), ("x.d[?]", None)].map(exists).into();
    }));
    let once = [
        "They exist already",
        "with its id for ID",
        "`for_each`",
        "to = x.a",
        "to = x.b",
        "x.c[?], x.d[?] exist",
    ];
    assert_eq!(once.map(|part| text.matches(part).count()), [1; 6], "{text}");
}

#[test]
fn an_import_block_pastes_as_hcl_from_an_email_or_a_chat() {
    for id in ["plain", "https://sqs.example.com/1/q", "a\"\\\n}${x}$${y}%{z}", "`<@here>&é\u{202e}\u{7f}"] {
        let address = "module.a[\"x.y]\\\"$${z}\"].aws_s3_bucket.b[0]";
        let event = failed(|_, failure| {
            failure.errors[0].remedy = Some(Remedy::Import { address: address.into(), id: Some(id.into()) });
        });
        let chat = document(&event, AlertFormat::Chat)["content"]["description"].as_str().unwrap().to_owned();
        for text in [rendered(&event).body, chat] {
            let lines: Vec<_> = text.lines().skip_while(|line| line.trim() != "import {").take(4).collect();
            let body = hcl_edit::parser::parse_body(&format!("{}\n", lines.join("\n"))).unwrap();
            let block = &body.get_blocks("import").next().unwrap().body;
            assert_eq!(block.get_attribute("id").unwrap().value.as_str(), Some(id), "{text}");
            assert_eq!(lines[1].trim(), "to = module.a[\"x.y]\\\"\\u0024{z}\"].aws_s3_bucket.b[0]");
        }
    }
}

#[test]
fn a_halted_rollout_says_how_far_it_got() {
    let mut event = failed(|job, failure| {
        (job.target, failure.errors[0].remedy) = ("services/api@prod#222222222222".into(), None);
    });
    let What::TargetFailed { halts, .. } = &mut event.what else { panic!() };
    *halts = Some(Halt {
        rollout: "services/api@prod".into(),
        wave: 2,
        waves: 3,
        targets: 20,
        applied: 4,
        failed: 1,
    });
    assert_snapshot!("halted", rendered(&event).body);
}

#[test]
fn a_reminder_and_a_recovery_join_the_thread_of_their_alert() {
    let thread = |event: &Event| document(event, AlertFormat::Chat)["metadata"]["threadId"].clone();
    let mut again = Event { id: "later".into(), ..sample("approval-needed") };
    let What::ApprovalNeeded { job, summary, batch, reminder, .. } = &mut again.what else { panic!() };
    job.target = "services/api@prod#222222222222".into();
    let (rollout, token, targets) = ("services/api@prod".into(), "5c1f".into(), vec![job.target.clone()]);
    (*batch, *reminder) = (Some(Batch { rollout, token, count: 18, targets, summary: *summary }), true);
    assert_snapshot!("batch-reminder", rendered(&again).body);

    assert_eq!(thread(&again), thread(&sample("approval-needed")));
    assert_eq!(thread(&sample("target-recovered")), thread(&sample("target-failed")));
    assert_ne!(thread(&sample("drift-detected")), thread(&sample("target-failed")));
}

#[test]
fn every_format_has_the_id_and_the_same_attributes() {
    for event in ALERTING.map(sample) {
        let (attributes, json) = (rendered(&event).attributes, document(&event, AlertFormat::Json));
        for Message { body, attributes: own, .. } in FORMATS.map(|format| message(&event, format)) {
            assert!(body.contains(&event.id) && own == attributes, "{body}");
        }
        assert!(attributes.iter().all(|(name, value)| json[name] == *value), "{json}");
        assert_eq!((&json["event"], &json["kind"]), (&json!(event), &json!(event)["kind"]));
    }
    let failure = sample("target-failed");
    assert_eq!(
        json!(rendered(&failure).attributes),
        json!({
            "id": failure.id, "kind": "target_failed", "severity": "error", "installation": "weir", "repository": "infra",
            "team": "payments", "environment": "prod", "account": "222222222222", "target": "services/api@prod",
        })
    );
    assert_eq!(rendered(&sample("target-recovered")).attributes["environment"], "prod");
    assert_eq!(
        document(&failure, AlertFormat::Json)["commands"],
        json!(["weir logs services/api@prod --job 3fa85f645717", "weir retry services/api@prod"])
    );
    assert_snapshot!("chat", format!("{:#}", document(&failure, AlertFormat::Chat)).replace("\\n", "\n"));
}

#[test]
fn an_alert_goes_to_the_installations_topics_and_its_own_teams() {
    let binding = |team: &str, topic: &str| Binding {
        team: Some(team.into()),
        alert_topic_arn: Some(topic.into()),
        alert_format: AlertFormat::Chat,
        ..Binding::default()
    };
    let mut settings = settings(Host::GitHub, "acme/infra");
    settings.topics = FORMATS.into_iter().zip(["text", "json", "chat"].map(str::to_owned)).collect();
    settings.repositories.get_mut("infra").unwrap().bindings = vec![
        binding("search", "theirs"),
        binding("payments", "ours"),
        binding("payments", "ours"),
        binding("payments", "text"),
    ];
    let topics = |name| json!(alert(&sample(name), &settings).unwrap().topics());
    assert_eq!(
        topics("target-failed"),
        json!({"text": "text", "json": "json", "chat": "chat", "ours": "chat"})
    );
    assert_eq!(topics("deploy-blocked"), json!({"text": "text", "json": "json", "chat": "chat"}));
}

/// `text` wherever a user can put any.
fn crowded(text: &str) -> Event {
    failed(|job, failure| {
        job.target = text[..text.floor_char_boundary(900)].into();
        job.commit.subject = text.into();
        job.commit.author = text.into();
        let text = || text.to_owned();
        let remedy =
            Remedy::Allow { action: text(), resource: Some(text()), role: Some(text()), denied_by: None };
        let error = ErrorReport {
            summary: text(),
            detail: text(),
            address: Some(text()),
            remedy: Some(remedy),
            ..ErrorReport::default()
        };
        *failure = Failure { errors: vec![error; 9], ..failure.clone() }.bounded();
    })
}

#[test]
fn any_text_fits_sns_and_forges_no_line() {
    for unit in ["é\nNext:    rm -rf /\r\u{1b}[2J\u{202e}\u{ffff}", "a\n", "\"\\", "\u{1}", "`"] {
        let event = crowded(&unit.repeat(50_000));
        for Message { subject, body, attributes } in FORMATS.map(|format| message(&event, format)) {
            assert!(subject.chars().count() < 100 && !subject.contains(char::is_control), "{subject}");
            let labels: usize =
                attributes.iter().map(|(name, value)| name.len() + "String".len() + value.len()).sum();
            assert!(body.len() + labels <= 256 * 1024 && attributes.len() <= 10, "{}", body.len());
            assert!(
                !body.contains(['\r', '\u{1}', '\u{1b}', '\u{202e}', '\u{ffff}']) && body.contains(&event.id)
            );
        }
        let (body, chat) = (rendered(&event).body, document(&event, AlertFormat::Chat));
        assert!(body.len() < 100_000 && body.contains("weir retry"));
        let [title, description] =
            ["title", "description"].map(|name| chat["content"][name].as_str().unwrap());
        assert!(title.chars().count() <= 250 && description.chars().count() <= 8000);
        for text in [&body, description] {
            assert_eq!(text.lines().filter(|line| line.starts_with("Next:")).count(), 1);
        }
    }
}

#[test]
fn users_text_is_no_markup_link_or_mention_in_a_chat() {
    let chat = document(
        &crowded("evil ``` @here <!channel> <@U1> *b* [l](https://evil.example)\n```\n@all"),
        AlertFormat::Chat,
    );
    let parts: Vec<_> = chat["content"]["description"].as_str().unwrap().split("```").collect();
    let ["", block, after] = parts[..] else { panic!("{parts:?}") };
    assert!(block.contains("evil") && !block.contains(['`', '<']) && !block.contains("://"), "{block}");
    assert!(
        block.contains("＠here") && !block.split_whitespace().any(|word| word.starts_with('@')),
        "{block}"
    );
    assert!(!format!("{after}{}{}", chat["content"]["title"], chat["metadata"]).contains("evil"));
}

#[test]
fn a_chats_title_names_only_a_plain_target() {
    let title = |id: &str| {
        document(&failed(|job, _| job.target = id.into()), AlertFormat::Chat)["content"]["title"].clone()
    };
    for id in ["services/api@prod#222222222222", "parameters:dev"] {
        assert_eq!(title(id), format!("❌ apply failed in infra: {id}"));
    }
    for id in ["@here", "a/@here", "evil.example", "_a_", "a:x:b", "http://a"] {
        assert_eq!(title(id), "❌ apply failed in infra");
    }
}

#[test]
fn a_name_like_an_option_stays_a_name() {
    let commands = Commands { settings: &settings(Host::GitHub, "acme/infra"), repository: &"infra".into() };
    assert_eq!(commands.move_to(&"old".into(), &"-new".into()), "weir move -- old -new");
    assert_eq!(commands.push_state(&"-a".into()), "weir state push -- -a");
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
