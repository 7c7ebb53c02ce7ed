//! Session policies, which narrow the module's state and artifact roles to one job.

use serde_json::{Value, json};

use crate::hash::Hash;
use crate::job::{Access, Order};
use crate::keys::{self, Artifact};
use crate::state::{Backend, StateLocation};

/// What STS allows for a session policy's text.
const MAX_CHARACTERS: usize = 2048;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the session policy for {0} would pass the 2,048 characters that STS allows; shorten the state key, or \
     cover the states that one block reads with a pattern in the binding's `readable_states`"
)]
pub struct TooLarge(String);

pub struct Policies<'a> {
    pub partition: &'a str,
}

impl Policies<'_> {
    /// Plans take no lock, so only an apply can write anything.
    pub fn state(&self, backend: &Backend, access: Access) -> Result<String, TooLarge> {
        let location = backend.location();
        let state = self.object(&location.bucket, &literal(&location.key));
        let mut statements = vec![self.list([&location])];
        match access {
            Access::Plan => statements.push(allow(&["s3:GetObject"], &[state])),
            Access::Apply => statements.extend([
                allow(&["s3:GetObject", "s3:PutObject", "s3:DeleteObject"], &[format!("{state}.tflock")]),
                allow(&["s3:GetObject", "s3:PutObject"], &[state]),
            ]),
        }
        if let Some(table) = &backend.lock_table {
            let actions: &[&str] = match access {
                Access::Plan => &["dynamodb:GetItem"],
                Access::Apply => &["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:DeleteItem"],
            };
            // The backend keeps a lock under the state's path and a checksum beside it.
            let item = literal(&format!("{}/{}", location.bucket, location.key));
            let mut statement =
                allow(actions, &[format!("arn:{}:dynamodb:*:*:table/{table}", self.partition)]);
            statement["Condition"] =
                json!({"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": [format!("{item}-md5"), item]}});
            statements.push(statement);
        }
        document(statements, &location.to_string())
    }

    /// `*` in a location is a wildcard.
    pub fn read(&self, name: &str, locations: &[StateLocation]) -> Result<String, TooLarge> {
        let pattern = |key: &str| key.split('*').map(literal).collect::<Vec<_>>().join("*");
        let objects: Vec<_> =
            locations.iter().map(|state| self.object(&state.bucket, &pattern(&state.key))).collect();
        let statements = vec![
            self.list(locations),
            allow(&["s3:GetObject"], &objects),
            // A block that names a lock table checks the state against its checksum there.
            allow(&["dynamodb:GetItem"], &["*".to_owned()]),
        ];
        document(statements, &format!("terraform_remote_state.{name}"))
    }

    pub fn artifacts(&self, store: &str, order: &Order) -> Result<String, TooLarge> {
        let (repository, job) = (&order.job.repository, &order.job.id);
        let bundles = order.base_bundle.iter().chain([&order.target.bundle]);
        let mut reads: Vec<_> =
            bundles.map(|bundle| self.object(store, &keys::bundle(repository, bundle))).collect();
        let approved =
            order.approval.iter().map(|approval| Artifact::Plan.key(repository, &approval.plan.job));
        reads.extend(approved.map(|key| self.object(store, &key)));
        let all = [Artifact::Changeset, Artifact::Log, Artifact::Plan, Artifact::ErroredState];
        // A preview writes nothing that could be applied.
        let own = if order.change.is_some() { &all[..2] } else { &all };
        let writes: Vec<_> =
            own.iter().map(|artifact| self.object(store, &artifact.key(repository, job))).collect();
        let statements =
            vec![allow(&["s3:GetObject", "s3:GetObjectVersion"], &reads), allow(&["s3:PutObject"], &writes)];
        document(statements, "the job's artifacts")
    }

    /// The backend lists workspaces, and without this S3 reports a missing state as denied.
    fn list<'a>(&self, locations: impl IntoIterator<Item = &'a StateLocation>) -> Value {
        let arn = |state: &StateLocation| format!("arn:{}:s3:::{}", self.partition, state.bucket);
        let mut buckets: Vec<_> = locations.into_iter().map(arn).collect();
        buckets.dedup();
        allow(&["s3:ListBucket"], &buckets)
    }

    fn object(&self, bucket: &str, key: &str) -> String {
        format!("arn:{}:s3:::{bucket}/{key}", self.partition)
    }
}

/// One name per target, so that a plan which reads its own identity is repeatable.
pub fn session_name(order: &Order) -> String {
    let full = format!("{}/{}", order.job.repository, order.target.id);
    let fits = |character: char| character.is_ascii_alphanumeric() || "_@.-".contains(character);
    let readable: String =
        full.chars().map(|character| if fits(character) { character } else { '.' }).take(46).collect();
    format!("weir-{readable}-{}", Hash::of(&full).short())
}

/// Escapes the characters that a policy would read as wildcards or variables.
fn literal(text: &str) -> String {
    text.replace('$', "${$}").replace('*', "${*}").replace('?', "${?}")
}

fn allow(actions: &[&str], resources: &[String]) -> Value {
    json!({"Effect": "Allow", "Action": actions, "Resource": resources})
}

fn document(mut statements: Vec<Value>, purpose: &str) -> Result<String, TooLarge> {
    // The roles themselves allow these only through S3 and DynamoDB.
    statements.push(allow(&["kms:Decrypt", "kms:GenerateDataKey"], &["*".to_owned()]));
    let text = json!({"Version": "2012-10-17", "Statement": statements}).to_string();
    // STS takes only Latin-1 here, and JSON can spell everything else in ASCII.
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let text: String = text.encode_utf16().map(escape).collect();
    if text.len() > MAX_CHARACTERS { Err(TooLarge(purpose.to_owned())) } else { Ok(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLICIES: Policies = Policies { partition: "aws" };

    fn backend(key: &str) -> Backend {
        Backend { bucket: "b".into(), key: key.into(), ..Backend::default() }
    }

    #[test]
    fn a_plan_can_write_nothing() {
        let backend = Backend { lock_table: Some("locks".into()), ..backend("k") };
        let policy = POLICIES.state(&backend, Access::Plan).unwrap();
        assert!(!policy.contains("Put") && !policy.contains("Delete"), "{policy}");
        assert!(POLICIES.state(&backend, Access::Apply).unwrap().contains(r#"["b/k-md5","b/k"]"#));
    }

    #[test]
    fn a_key_stays_text() {
        let policy = POLICIES.state(&backend("a*/${aws:userid}?/é😀"), Access::Plan).unwrap();
        assert!(policy.is_ascii());
        let parsed: Value = serde_json::from_str(&policy).unwrap();
        assert_eq!(parsed["Statement"][1]["Resource"][0], "arn:aws:s3:::b/a${*}/${$}{aws:userid}${?}/é😀");
    }

    #[test]
    fn a_policy_past_the_limit_is_refused() {
        assert!(POLICIES.state(&backend(&"k".repeat(700)), Access::Apply).is_ok());
        assert!(POLICIES.state(&backend(&"k".repeat(1000)), Access::Apply).is_err());
    }

    #[test]
    fn session_names_are_valid_and_distinct() {
        let name = |id: String| {
            let mut order = Order::default();
            order.target.id = id.into();
            session_name(&order)
        };
        let long = "répertoire/a b:c/".repeat(9);
        assert_eq!(name(format!("{long}1")).len(), 64);
        assert!(name(long.clone()).chars().all(|c| c.is_ascii_alphanumeric() || "_@.-".contains(c)));
        assert_ne!(name(format!("{long}1")), name(format!("{long}2")));
    }
}
