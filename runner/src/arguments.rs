//! The tool's command lines and environment.

use std::collections::BTreeMap;

use weir_core::grant::matches;
use weir_core::index::{Execution, Tool};
use weir_core::protocol::Assignment;

use crate::credentials::{STATE_PROFILE, config_file};
use crate::workspace::{PLAN, ROOT, source_path};

/// All that the tool inherits from the build. The build's own credentials are not among it.
const INHERITED: [&str; 19] = [
    "PATH",
    "HOME",
    "LANG",
    "AWS_CA_BUNDLE",
    "AWS_EC2_METADATA_DISABLED",
    "AWS_ENDPOINT_URL*",
    "AWS_USE_FIPS_ENDPOINT",
    "CHECKPOINT_DISABLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TF_CLI_CONFIG_FILE",
    "TF_PLUGIN_CACHE_DIR",
    "TF_REGISTRY_*",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];

pub fn environment(
    execution: &Execution,
    build: impl Iterator<Item = (String, String)>,
) -> BTreeMap<String, String> {
    let mut environment = BTreeMap::from([("HOME".to_owned(), ROOT.to_owned())]);
    environment.extend(build.filter(|(name, _)| INHERITED.iter().any(|pattern| matches(pattern, name))));
    environment
        .extend(["AWS_REGION", "AWS_DEFAULT_REGION"].map(|name| (name.to_owned(), execution.region.clone())));
    let undeclared = execution.vars.iter().filter(|(name, _)| !execution.declared_vars.contains(*name));
    environment.extend(undeclared.map(|(name, value)| (format!("TF_VAR_{name}"), value.clone())));
    environment.extend(execution.env.clone());
    let fixed = [
        ("AWS_CONFIG_FILE", config_file()),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null".to_owned()),
        ("TF_IN_AUTOMATION", "1".to_owned()),
        ("TF_INPUT", "0".to_owned()),
    ];
    let workspace = execution.backend.workspace.clone().map(|workspace| ("TF_WORKSPACE", workspace));
    environment.extend(fixed.into_iter().chain(workspace).map(|(name, value)| (name.to_owned(), value)));
    environment
}

/// For a `saved` plan, `init` must keep the modules and provider versions that came with it.
pub fn init(assignment: &Assignment, saved: bool) -> Vec<String> {
    let (execution, state_key) = (&assignment.order.target.execution, assignment.state_key.as_deref());
    let backend = &execution.backend;
    let mut arguments = words(&["init", "-json", "-reconfigure"]);
    arguments.extend(early_variables(execution));
    if assignment.stateless {
        return arguments;
    }
    if saved {
        arguments.extend(words(&["-get=false", "-lockfile=readonly"]));
    }
    arguments
        .extend(backend.files.iter().map(|file| format!("-backend-config={}", source_path(file).display())));
    // Given last, so that the state in use is the one that the binding was checked against.
    let fields = [
        ("bucket", Some(backend.bucket.as_str())),
        ("key", Some(&backend.key)),
        ("region", Some(&backend.region)),
        ("workspace_key_prefix", backend.workspace_key_prefix.as_deref()),
        ("profile", Some(STATE_PROFILE)),
        // Alone, a backend's `encrypt = true` would take the state off the bucket's KMS key.
        ("encrypt", state_key.map(|_| "true")),
        ("kms_key_id", state_key),
        backend
            .lock_table
            .as_deref()
            .map_or(("use_lockfile", Some("true")), |table| ("dynamodb_table", Some(table))),
    ];
    arguments.extend(
        fields.into_iter().filter_map(|(name, value)| Some(format!("-backend-config={name}={}", value?))),
    );
    arguments
}

/// A plan takes no lock, so stopping its build cannot leave one behind.
pub fn plan(execution: &Execution) -> Vec<String> {
    [
        words(&["plan", "-json", "-lock=false", "-detailed-exitcode", &format!("-out={PLAN}")]),
        variables(execution),
    ]
    .concat()
}

/// A plan does not hold ephemeral variables. Versions that lack them refuse variables here.
pub fn apply(execution: &Execution) -> Vec<String> {
    let minor =
        execution.tool_version.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or(u32::MAX);
    let takes_variables = minor >= if execution.tool == Tool::OpenTofu { 11 } else { 10 };
    let variables = if takes_variables { variables(execution) } else { Vec::new() };
    [words(&["apply", "-json", "-lock-timeout=2m"]), variables, words(&[PLAN])].concat()
}

/// Shows a plan or state file, or else the backend's state.
pub fn show(execution: &Execution, file: Option<&str>) -> Vec<String> {
    [words(&["show", "-json"]), early_variables(execution), words(file.as_slice())].concat()
}

pub fn pull_state(execution: &Execution) -> Vec<String> {
    [words(&["state", "pull"]), early_variables(execution)].concat()
}

fn variables(execution: &Execution) -> Vec<String> {
    let files = execution.var_files.iter().map(|file| format!("-var-file={}", source_path(file).display()));
    let declared = execution.vars.iter().filter(|(name, _)| execution.declared_vars.contains(*name));
    files.chain(declared.map(|(name, value)| format!("-var={name}={value}"))).collect()
}

/// OpenTofu allows variables in backends, module sources and encryption, so every command needs them.
fn early_variables(execution: &Execution) -> Vec<String> {
    if execution.tool == Tool::OpenTofu { variables(execution) } else { Vec::new() }
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tool_inherits_no_credentials_and_a_commit_cannot_replace_the_profiles() {
        let execution =
            Execution { env: [("AWS_CONFIG_FILE".into(), "mine".into())].into(), ..Execution::default() };
        let build = [
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "AWS_ACCESS_KEY_ID",
            "AWS_PROFILE",
            "WEIR_JOB",
            "TF_LOG",
            "PATH",
        ];
        let environment =
            environment(&execution, build.into_iter().map(|name| (name.into(), "build".into())));
        let inherited: Vec<_> =
            environment.iter().filter(|(_, value)| *value == "build").map(|(name, _)| name).collect();
        assert_eq!(inherited, ["PATH"]);
        assert_eq!(environment["AWS_CONFIG_FILE"], "/tmp/weir/aws/config");
        assert_eq!((&*environment["TF_IN_AUTOMATION"], &*environment["TF_INPUT"]), ("1", "0"));
    }
}
