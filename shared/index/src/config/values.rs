//! The kinds of value in `weir.toml`. Each is checked as it is read, so that an error has its line.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::pattern;
use crate::syntax::regex;

/// What is wrong and what to try. They travel through serde's error as two lines.
#[derive(Debug, thiserror::Error)]
#[error("{0}\n{1}")]
pub struct Invalid(pub String, pub String);

macro_rules! checked_text {
    ($(#[$attribute:meta])* $name:ident, $check:expr) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
        $(#[$attribute])*
        #[serde(try_from = "String")]
        pub struct $name(pub String);

        impl TryFrom<String> for $name {
            type Error = Invalid;

            fn try_from(text: String) -> Result<Self, Invalid> {
                $check(&text).map(|_| Self(text))
            }
        }
    };
}

checked_text! {
    /// Letters, digits, `-` and `_`.
    #[schemars(extend("pattern" = "^[A-Za-z0-9_-]+$"))]
    Name, check_name
}
checked_text! {
    /// Text with placeholders, such as `{environment}` and `{component}`.
    Template, check_template
}
checked_text! {
    /// A path or a glob. `*` stays within a directory, and `**` crosses them.
    Pattern, check_pattern
}
checked_text! {
    /// A number of seconds, minutes or hours, such as "45m". At most 35 hours.
    #[schemars(extend("pattern" = "^[0-9]+[smh]$"))]
    Timeout, seconds
}
checked_text! {
    /// The name of an environment variable that the runner does not own.
    Variable, check_variable
}

fn check_name(name: &str) -> Result<(), Invalid> {
    if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Ok(());
    }
    Err(Invalid(
        format!("{name:?} cannot be part of a target's name"),
        "use letters, digits, `-` and `_`".into(),
    ))
}

fn check_pattern(glob: &str) -> Result<(), Invalid> {
    globset::Glob::new(glob).map(drop).map_err(|error| {
        Invalid(
            format!("{glob:?} is not a glob: {}", error.kind()),
            "put `\\` before a `[` or `{` that is part of a name".into(),
        )
    })
}

pub fn seconds(timeout: &str) -> Result<u64, Invalid> {
    /// CodeBuild stops a build at 36 hours, and the runner needs time to save state before that.
    const LONGEST: u64 = 35 * 3600;
    let units = [("s", 1), ("m", 60), ("h", 3600)];
    let read = |(unit, scale)| timeout.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(scale);
    units.into_iter().find_map(read).filter(|seconds| (1..=LONGEST).contains(seconds)).ok_or_else(|| {
        Invalid(
            format!("{timeout:?} is not a time from 1s to 35h"),
            r#"write it like "30s", "45m" or "2h""#.into(),
        )
    })
}

fn check_variable(name: &str) -> Result<(), Invalid> {
    const OWNED: [&str; 15] = [
        "AWS_ACCESS_KEY",
        "AWS_ACCESS_KEY_ID",
        "AWS_CONFIG_FILE",
        "AWS_DEFAULT_PROFILE",
        "AWS_PROFILE",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SECRET_KEY",
        "AWS_SHARED_CREDENTIALS_FILE",
        "AWS_WEB_IDENTITY_TOKEN_FILE",
        "HOME",
        "PATH",
        "TF_DATA_DIR",
        "TF_INPUT",
        "TF_IN_AUTOMATION",
        "TF_WORKSPACE",
    ];
    const OWNED_PREFIXES: [&str; 6] =
        ["AWS_CONTAINER_", "AWS_EC2_METADATA_", "AWS_ROLE_", "CODEBUILD_", "TF_CLI_", "WEIR_"];
    if name.is_empty() || name.contains(['=', '\0']) {
        return Err(Invalid(
            format!("{name:?} cannot name an environment variable"),
            "remove it from `env`".into(),
        ));
    }
    let owned = OWNED.contains(&name)
        || OWNED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.starts_with("AWS_") && (name.contains("ENDPOINT") || name.ends_with("_TOKEN"));
    let hint = match name {
        "AWS_REGION" | "AWS_DEFAULT_REGION" => "set `region` instead",
        "TF_WORKSPACE" => "set `workspace` instead",
        _ if owned => {
            "remove it: credentials come from the operator's binding, and the runner sets up the tool"
        }
        _ => return Ok(()),
    };
    Err(Invalid(format!("`env` cannot set {name}, which the runner owns"), hint.into()))
}

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| regex(r"\{(\{[a-z_]+\})\}|\{([a-z_]+)\}"));

#[derive(Clone, Copy, Default)]
pub struct Placeholders<'a> {
    pub environment: &'a str,
    pub component: &'a str,
    pub repository: &'a str,
    pub state_bucket: &'a str,
    pub region: &'a str,
    pub workspace: &'a str,
}

impl<'a> Placeholders<'a> {
    fn all(&self) -> [(&'static str, &'a str); 7] {
        [
            ("environment", self.environment),
            ("component", self.component),
            ("name", crate::path::name(self.component)),
            ("repository", self.repository),
            ("state_bucket", self.state_bucket),
            ("region", self.region),
            ("workspace", self.workspace),
        ]
    }

    /// Leaves braces around any other word as they are.
    pub fn fill(&self, template: &str) -> String {
        if !template.contains('{') {
            return template.to_owned();
        }
        let replace = |found: &Captures| {
            let value =
                found.get(2).and_then(|name| self.all().into_iter().find(|known| known.0 == name.as_str()));
            value
                .map_or_else(|| found.get(1).map_or(&found[0], |escaped| escaped.as_str()), |known| known.1)
                .to_owned()
        };
        PLACEHOLDER.replace_all(template, replace).into_owned()
    }
}

fn check_template(template: &str) -> Result<(), Invalid> {
    if template.contains(pattern::HOLE) {
        return Err(Invalid("this text holds a NUL character".into(), "remove it".into()));
    }
    let names = Placeholders::default().all().map(|(name, _)| name);
    let mut used = PLACEHOLDER.captures_iter(template).filter_map(|found| found.get(2));
    let Some(unknown) = used.find(|name| !names.contains(&name.as_str())).map(|name| name.as_str()) else {
        return Ok(());
    };
    let hint = match pattern::nearest(unknown, names)
        .or(names.into_iter().find(|name| name.starts_with(unknown)))
    {
        Some(meant) => format!("did you mean `{{{meant}}}`?"),
        None => format!("use one of {}, or write `{{{{{unknown}}}}}` to keep the braces", names.join(", ")),
    };
    Err(Invalid(format!("`{{{unknown}}}` is not a placeholder"), hint))
}

/// A variable's value. Strings in it, at any depth, are templates.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "serde_json::Value")]
pub struct VariableValue(serde_json::Value);

impl TryFrom<toml::Value> for VariableValue {
    type Error = Invalid;

    fn try_from(value: toml::Value) -> Result<Self, Invalid> {
        let json = |value: toml::Value| Self::try_from(value).map(|value| value.0);
        Ok(Self(match value {
            toml::Value::String(text) => Template::try_from(text)?.0.into(),
            toml::Value::Integer(number) => number.into(),
            toml::Value::Float(number) => number.into(),
            toml::Value::Boolean(value) => value.into(),
            toml::Value::Datetime(time) => time.to_string().into(),
            toml::Value::Array(items) => items.into_iter().map(json).collect::<Result<_, _>>()?,
            toml::Value::Table(table) => table
                .into_iter()
                .map(|(key, value)| Ok((key, json(value)?)))
                .collect::<Result<_, Invalid>>()?,
        }))
    }
}

impl VariableValue {
    /// The value as `-var` takes it: a string bare, and anything else as HCL.
    pub fn render(&self, placeholders: &Placeholders) -> String {
        fn fill(value: &serde_json::Value, placeholders: &Placeholders) -> serde_json::Value {
            match value {
                serde_json::Value::String(text) => placeholders.fill(text).into(),
                serde_json::Value::Array(items) => {
                    items.iter().map(|item| fill(item, placeholders)).collect()
                }
                serde_json::Value::Object(entries) => {
                    entries.iter().map(|(key, value)| (key.clone(), fill(value, placeholders))).collect()
                }
                other => other.clone(),
            }
        }
        match fill(&self.0, placeholders) {
            serde_json::Value::String(text) => text,
            other => other.to_string().replace("${", "$${").replace("%{", "%%{"),
        }
    }
}
