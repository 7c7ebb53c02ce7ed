//! Session policies, which narrow a role to one job.

pub mod roles;
pub mod token;

use serde_json::{Value, json};

use crate::arn::account_of;
use crate::index::Target;
use crate::job::{Access, Order};
use crate::keys::{self, Artifact};
use crate::state::{Backend, StateLocation};
use crate::task::Task;

/// What STS allows for a session policy's text.
const MAX_CHARACTERS: usize = 2048;
/// A backend's `acl`, `state_tags` and `lock_tags` each make its uploads need a further action.
const READ_WRITE: [&str; 4] = ["s3:GetObject", "s3:PutObject", "s3:PutObjectAcl", "s3:PutObjectTagging"];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the session policy for {0} would pass the 2,048 characters that STS allows; {1}")]
pub struct TooLarge(String, &'static str);

pub struct Policies<'a> {
    pub partition: &'a str,
}

impl Policies<'_> {
    /// Plans take no lock, so only an apply or a repair can write anything.
    pub fn state(&self, backend: &Backend, access: Access) -> Result<String, TooLarge> {
        let location = backend.location();
        let state = self.object(&location.bucket, &literal(&location.key));
        let mut statements = vec![self.list([&location])];
        match access {
            Access::Plan => statements.push(allow(&["s3:GetObject"], &[state])),
            Access::Apply | Access::Repair => statements.extend([
                allow(&[&READ_WRITE[..], &["s3:DeleteObject"]].concat(), &[format!("{state}.tflock")]),
                allow(&READ_WRITE, &[state]),
            ]),
        }
        if let Some(table) = &backend.lock_table {
            let actions: &[&str] = match access {
                Access::Plan => &["dynamodb:GetItem"],
                Access::Apply | Access::Repair => {
                    &["dynamodb:GetItem", "dynamodb:PutItem", "dynamodb:DeleteItem"]
                }
            };
            // The backend keeps a lock under the state's path and a checksum beside it.
            let item = literal(&format!("{}/{}", location.bucket, location.key));
            let mut statement =
                allow(actions, &[format!("arn:{}:dynamodb:*:*:table/{table}", self.partition)]);
            statement["Condition"] =
                json!({"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": [format!("{item}-md5"), item]}});
            statements.push(statement);
        }
        storage_document(statements, &location.to_string())
    }

    /// `*` in a location is a wildcard.
    pub fn read(&self, name: &str, locations: &[StateLocation]) -> Result<String, TooLarge> {
        let pattern = |key: &str| key.split('*').map(literal).collect::<Vec<_>>().join("*");
        let objects: Vec<_> =
            locations.iter().map(|state| self.object(&state.bucket, &pattern(&state.key))).collect();
        // A block that names a lock table checks the state against its checksum there.
        let mut checksums = allow(&["dynamodb:GetItem"], &["*".to_owned()]);
        checksums["Condition"] = json!({"ForAllValues:StringLike": {"dynamodb:LeadingKeys": "*-md5"}});
        let statements = vec![self.list(locations), allow(&["s3:GetObject"], &objects), checksums];
        storage_document(statements, &format!("terraform_remote_state.{name}"))
    }

    pub fn artifacts(&self, store: &str, order: &Order, access: Access) -> Result<String, TooLarge> {
        use Artifact::{Changeset, ErroredState, Log, Plan};
        let (repository, job) = (&order.job.repository, &order.job.id);
        let bundles = order.base_bundle.iter().chain([&order.target.bundle]);
        let mut reads: Vec<_> = bundles.map(|bundle| keys::bundle(repository, bundle)).collect();
        reads.extend(order.approval.iter().map(|approval| Plan.key(repository, &approval.plan.job)));
        if let Task::PushState { job } = &order.task {
            reads.push(ErroredState.key(repository, job));
        }
        let providers = format!("{}*", keys::providers(repository));
        // The list of types describes the target's state, so only a job that may write that writes it.
        let cache = if access == Access::Apply {
            keys::schemas(order)
        } else {
            reads.extend([providers.clone(), keys::schemas(order)]);
            providers
        };

        let own = |artifact: Artifact| artifact.key(repository, job);
        let writes = if order.task.is_repair() {
            vec![own(Log)]
        } else if order.only_plans() {
            // Nothing that a deploy could run.
            vec![own(Changeset), own(Log)]
        } else {
            // Its three artifacts by name would not fit beside the longest names.
            let folder = own(Log).rsplit_once('/').map(|(folder, _)| format!("{folder}/*"));
            folder.into_iter().chain([own(ErroredState), cache]).collect()
        };
        let objects = |keys: &[String]| keys.iter().map(|key| self.object(store, key)).collect::<Vec<_>>();
        let statements = vec![
            allow(&["s3:GetObject", "s3:GetObjectVersion"], &objects(&reads)),
            allow(&["s3:PutObject"], &objects(&writes)),
        ];
        storage_document(statements, "the job's artifacts")
    }

    /// Keeps `role` to a promotion's two paths. `is_bounded` says that a managed policy comes with it.
    ///
    /// It is written as denials. STS adds a session's policies together, so an allowance here would
    /// widen the boundary; and AWS's own key for parameters lets in whoever is not denied.
    pub fn promotion(
        &self,
        role: &str,
        target: &Target,
        access: Access,
        is_bounded: bool,
    ) -> Result<String, TooLarge> {
        let mut on_paths = vec!["ssm:GetParameter*"];
        let mut anywhere = vec!["ssm:DescribeParameters"];
        let mut statements = Vec::new();
        if access == Access::Apply {
            on_paths.extend(["ssm:PutParameter", "ssm:DeleteParameter*"]);
            // Parameter Store checks an `aws:ec2:image` value as its writer.
            anywhere.extend(["ec2:DescribeImages", "kms:Decrypt", "kms:Encrypt", "kms:GenerateDataKey"]);
            statements.push(json!({
                "Effect": "Deny", "Action": "kms:*", "Resource": "*",
                "Condition": {"StringNotLike": {"kms:ViaService": "ssm.*"}},
            }));
        }
        let start =
            format!("arn:{}:ssm:{}:{}:parameter", self.partition, target.execution.region, account_of(role));
        let paths = target.promotion.iter().flat_map(|promotion| [&promotion.staged, &promotion.live]);
        let trees: Vec<_> =
            paths.flat_map(|path| ["", "/*"].map(|end| format!("{start}{}{end}", literal(path)))).collect();
        statements.extend([
            json!({"Effect": "Deny", "Action": on_paths, "NotResource": trees}),
            json!({"Effect": "Deny", "NotAction": ([on_paths, anywhere].concat()), "Resource": "*"}),
        ]);
        if !is_bounded {
            statements.push(allow(&["*"], &["*".to_owned()]));
        }
        document(&statements, || TooLarge(target.id.to_string(), "shorten its staged and live paths"))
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

/// Escapes the characters that a policy would read as wildcards or variables.
fn literal(text: &str) -> String {
    text.replace('$', "${$}").replace('*', "${*}").replace('?', "${?}")
}

fn allow(actions: &[&str], resources: &[String]) -> Value {
    json!({"Effect": "Allow", "Action": actions, "Resource": resources})
}

/// Adds the keys behind S3 and DynamoDB, which a binding's own state role may allow more widely.
fn storage_document(mut statements: Vec<Value>, purpose: &str) -> Result<String, TooLarge> {
    let mut keys = allow(&["kms:Decrypt", "kms:GenerateDataKey"], &["*".to_owned()]);
    keys["Condition"] = json!({"StringLike": {"kms:ViaService": ["s3.*", "dynamodb.*"]}});
    statements.push(keys);
    let advice = "shorten the state key, or cover the states that one block reads with a pattern in the \
                  binding's `readable_states`";
    document(&statements, || TooLarge(purpose.to_owned(), advice))
}

fn document(statements: &[Value], too_large: impl FnOnce() -> TooLarge) -> Result<String, TooLarge> {
    let text = json!({"Version": "2012-10-17", "Statement": statements}).to_string();
    // STS takes only Latin-1 here, and JSON can spell everything else in ASCII.
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    let text: String = text.encode_utf16().map(escape).collect();
    if text.len() > MAX_CHARACTERS { Err(too_large()) } else { Ok(text) }
}

#[cfg(test)]
mod tests;
