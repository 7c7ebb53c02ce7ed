//! Rewrites valid HCL that the parser refuses into the same thing spelled another way.
//! No rewrite adds or removes a line.

use std::sync::LazyLock;

use hcl_edit::parser::Error;
use regex::Regex;

use super::regex;

static KEY: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^(?:([\w-]+)|"(?:[^"\\\n]|\\.)*"|\(.*?\))[ \t]*[=:]"#));
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"^[ \t]*([\w-]+)[^\r\n]"));

/// `None` if the error is not one of the parser's known mistakes.
pub fn repair(text: &str, error: &Error) -> Option<String> {
    let (before, after) = text.split_at_checked(error.location().offset())?;
    if error.message().contains("redefined object key") {
        // Terraform lets the later value win. A key that is spelled as no other is passes.
        let found = KEY.captures(after)?;
        let (key, rest) = after.split_at(found[0].len() - 1);
        let key = found.get(1).map_or_else(|| key.to_owned(), |name| format!("\"{}\"", name.as_str()));
        return Some(format!("{before}([{key}, {}][0]){rest}", before.len()));
    }
    // A line such as `EOF"` does not end a heredoc. An empty interpolation before it says so.
    let line_start = before.rfind('\n')? + 1;
    let word = WORD.captures(&text[line_start..])?.get(1)?;
    let (opened, _) = ["<<", "<<-"]
        .into_iter()
        .filter_map(|mark| before.rsplit_once(&format!("{mark}{}", word.as_str())))
        .max()?;
    let is_closed = text[opened.len()..line_start].lines().any(|line| line.trim() == word.as_str());
    let (before, after) = text.split_at(line_start + word.start());
    (!is_closed).then(|| format!("{before}${{\"\"}}{after}"))
}
