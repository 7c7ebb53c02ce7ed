//! Which of a job's commands the stand-in may serve.

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Show,
    /// A plan is made again if another program asks for the stand-in. An apply cannot be.
    Plan,
    Apply,
}

impl Reach {
    pub fn of_source(text: &str) -> Self {
        if text.contains("provider::aws::") {
            // The tool may open a connection for each call of a function, and closes none.
            Self::Show
        } else if text.contains("local-exec") {
            Self::Plan
        } else {
            Self::Apply
        }
    }

    /// A program that a provider starts inherits the way to the stand-in.
    pub fn of_provider(address: &str) -> Self {
        match address.split('/').collect::<Vec<_>>()[..] {
            [_, "hashicorp", "external"] => Self::Show,
            [_, "hashicorp", _] => Self::Apply,
            _ => Self::Plan,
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
    fn no_apply_is_served_that_may_run_a_program() {
        let of_provider = |name| Reach::of_provider(&format!("registry.terraform.io/{name}"));
        let expected = [Reach::Apply, Reach::Plan, Reach::Show];
        assert_eq!(["hashicorp/random", "acme/shell", "hashicorp/external"].map(of_provider), expected);
        let sources = ["a = 1", "provisioner \"local-exec\" {}", "a = provider::aws::arn_parse(b)"];
        assert_eq!(sources.map(Reach::of_source), expected);
    }
}
