use weir_core::settings::Repository;

use super::*;

const SECRET: &str = "sample-secret";
const JSON: &str = include_str!("../../../../events/taken/github-push.json");
const FORM: &str = include_str!("../../../../events/taken/github-push-form.json");

fn decision(request: &LambdaFunctionUrlRequest) -> Decision {
    let repository = Repository { name: "Acme/Infra".into(), branch: "main".into(), ..Repository::default() };
    decide(
        request,
        &SECRET.into(),
        &Settings { repositories: [("infra".into(), repository)].into(), ..Settings::default() },
    )
}

fn sample(text: &str) -> LambdaFunctionUrlRequest {
    serde_json::from_str(text).unwrap()
}

fn signed(event: &str, body: &str) -> Decision {
    let mut request = sample(JSON);
    let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(body).finalize();
    request
        .headers
        .insert("x-hub-signature-256", format!("sha256={}", hex::encode(mac.into_bytes())).parse().unwrap());
    request.headers.insert("x-github-event", event.parse().unwrap());
    request.body = Some(body.to_owned());
    decision(&request)
}

#[test]
fn a_signed_push_is_enqueued_as_json_or_as_a_form() {
    assert_eq!(decision(&sample(JSON)), Decision::Enqueue(Group::deploys(&"infra".into())));
    assert_eq!(decision(&sample(FORM)), Decision::Enqueue(Group::deploys(&"infra".into())));
}

#[test]
fn a_wrong_short_or_missing_signature_gets_401() {
    let mut altered = sample(JSON);
    altered.body.as_mut().unwrap().push(' ');
    assert_eq!(decision(&altered).answer().0, 401);

    let mut request = sample(JSON);
    let right = request.headers.remove("x-hub-signature-256").unwrap();
    assert_eq!(decision(&request), Decision::BadSignature);
    for length in [0, 7, 9, 69] {
        request.headers.insert("x-hub-signature-256", right.to_str().unwrap()[..length].parse().unwrap());
        assert_eq!(decision(&request), Decision::BadSignature);
    }
}

#[test]
fn a_malformed_body_gets_400() {
    for (event, body) in [("push", ""), ("push", "{"), ("push", r#"{"ref":1}"#), ("ping", "not JSON")] {
        assert_eq!(signed(event, body).answer().0, 400, "{body}");
    }
}

#[test]
fn other_events_repositories_and_refs_are_ignored() {
    let push = |reference, name| {
        signed("push", &format!(r#"{{"ref":"{reference}","repository":{{"full_name":"{name}"}}}}"#))
    };
    assert_eq!(signed("ping", "{}"), Decision::OtherEvent("ping".into()));
    assert_eq!(push("refs/heads/main", "acme/other"), Decision::OtherRepository("acme/other".into()));
    assert_eq!(push("refs/tags/main", "acme/infra"), Decision::OtherRef("refs/tags/main".into()));
}

#[test]
fn pull_requests_commands_and_merge_groups_go_to_their_own_groups() {
    let event = |name, fields: &str| {
        signed(name, &format!(r#"{{{fields},"repository":{{"full_name":"acme/infra"}}}}"#))
    };
    let to = |change| Decision::Enqueue(Group::previews(&"infra".into(), change));
    let comment = |issue: &str, body: &str| {
        event(
            "issue_comment",
            &format!(r#""action":"created","issue":{issue},"comment":{{"body":"{body}"}}"#),
        )
    };
    assert_eq!(
        event("pull_request", r#""action":"synchronize","pull_request":{"number":7}"#),
        to(Change::Pull(7))
    );
    assert_eq!(comment(r#"{"number":7,"pull_request":{}}"#, "weir plan"), to(Change::Pull(7)));
    assert_eq!(comment(r#"{"number":7,"pull_request":{}}"#, "looks good").answer().0, 200);
    assert_eq!(comment(r#"{"number":7}"#, "weir plan").answer().0, 200);
    let queue = "gh-readonly-queue/main/pr-7-abc";
    assert_eq!(
        event("merge_group", &format!(r#""merge_group":{{"head_ref":"refs/heads/{queue}"}}"#)),
        to(Change::Branch(queue.into()))
    );
}
