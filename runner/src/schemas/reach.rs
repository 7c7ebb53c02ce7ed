//! Which of a job's commands the stand-in may serve.

use super::proxy::MAX_CONFIGURATIONS;

/// Their providers are clients of an API, and none but `hashicorp/external` could run the tool again.
const PUBLISHERS: [&str; 11] = [
    "auth0",
    "cloudflare",
    "datadog",
    "fastly",
    "grafana",
    "hashicorp",
    "integrations",
    "mongodb",
    "newrelic",
    "okta",
    "pagerduty",
];

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Show,
    Plan,
    Apply,
}

impl Reach {
    pub fn of_source(texts: &[String]) -> Self {
        let count = |sought| texts.iter().map(|text| text.matches(sought).count()).sum::<usize>();
        // The tool may open a connection for each call of a function, and closes none.
        // With too many configurations the plan would be given up.
        if count("provider::aws::") > 0 || count("provider \"aws\"") > MAX_CONFIGURATIONS {
            Self::Show
        } else if count("local-exec") > 0 {
            // Its program would inherit the way to the stand-in, and runs only in the apply.
            Self::Plan
        } else {
            Self::Apply
        }
    }

    /// A provider may start programs in a plan too. An `init` among them would install no AWS provider.
    pub fn of_provider(address: &str) -> Self {
        match address.split('/').collect::<Vec<_>>()[..] {
            [_, publisher, name] if PUBLISHERS.contains(&publisher) && name != "external" => Self::Apply,
            _ => Self::Show,
        }
    }

    pub fn commands(self) -> &'static str {
        match self {
            Self::Show => "`show`",
            Self::Plan => "`plan` and `show`",
            Self::Apply => "`plan`, `show` and `apply`",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_command_is_served_that_may_run_a_program() {
        let of_provider = |name| Reach::of_provider(&format!("registry.terraform.io/{name}"));
        assert_eq!(["hashicorp/random", "datadog/datadog"].map(of_provider), [Reach::Apply; 2]);
        assert_eq!(["hashicorp/external", "acme/shell"].map(of_provider), [Reach::Show; 2]);
        let of_source = |(text, files): (&str, usize)| Reach::of_source(&vec![text.to_owned(); files]);
        assert_eq!(of_source(("provisioner \"local-exec\" {}", 1)), Reach::Plan);
        assert_eq!(of_source(("a = provider::aws::arn_parse(b)", 1)), Reach::Show);
        let configured = [6, 7].map(|files| of_source(("provider \"aws\" {}", files)));
        assert_eq!(configured, [Reach::Apply, Reach::Show]);
    }
}
