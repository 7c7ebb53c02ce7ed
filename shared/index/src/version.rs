//! Chooses the tool and its version.

use semver::Version;
use weir_core::index::Tool;

use crate::config::Layers;
use crate::module::FileName;
use crate::path;
use crate::problem::{Problem, Site};
use crate::snapshot::FileId;
use crate::sources::Sources;

fn version_file(tool: Tool) -> &'static str {
    match tool {
        Tool::OpenTofu => ".opentofu-version",
        Tool::Terraform => ".terraform-version",
    }
}

/// The nearest version file, at or above `directory`, of one of these tools.
fn nearest_file(sources: &Sources, directory: &str, tools: &[Tool]) -> Option<(Tool, FileId)> {
    path::ancestors(directory).find_map(|directory| {
        tools.iter().find_map(|tool| {
            Some((*tool, sources.snapshot.find(&path::child(directory, version_file(*tool)))?))
        })
    })
}

pub fn tool(sources: &Sources, directory: &str, layers: &Layers) -> (Tool, Option<Site>) {
    let configured = layers.get("tool", |settings| settings.tool);
    let implied = || {
        let mut files = sources.snapshot.walk(directory, |_| false).into_iter();
        let tofu_file = files.find(|file| FileName::parse(sources.path(*file)).is_some_and(|name| name.tofu));
        let found = tofu_file.map(|file| (Tool::OpenTofu, file));
        let (tool, file) =
            found.or_else(|| nearest_file(sources, directory, &[Tool::OpenTofu, Tool::Terraform]))?;
        Some((tool, Site::whole(sources.path(file))))
    };
    configured.or_else(implied).map_or((Tool::default(), None), |(tool, site)| (tool, Some(site)))
}

/// The version or constraint that `weir.toml` or a version file asks for.
pub fn pinned(sources: &Sources, directory: &str, layers: &Layers, tool: Tool) -> Option<(Site, String)> {
    if let Some((version, site)) = layers.get("tool_version", |settings| settings.tool_version.as_ref()) {
        return Some((site, version.clone()));
    }
    let (_, file) = nearest_file(sources, directory, &[tool])?;
    let text = sources.text(file).unwrap_or_default();
    let line = text
        .lines()
        .filter_map(|line| line.split('#').next())
        .map(str::trim)
        .find(|line| !line.is_empty())?;
    // These words ask a version manager to choose, as Weir does when nothing is pinned.
    let defers = line.starts_with("latest") || line == "min-required";
    (!defers).then(|| (Site::whole(sources.path(file)), line.to_owned()))
}

/// A version as written, which may lack parts, and how many it has.
fn parse(text: &str) -> Option<(Version, usize)> {
    let text = text.trim().trim_start_matches('v');
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let parts = numbers.split('.').count();
    let version = Version::parse(&format!("{numbers}{}{suffix}", ".0".repeat(3_usize.checked_sub(parts)?)));
    Some((version.ok()?, parts))
}

/// `None` if the constraint is not one. In a pin, a bare `1.10` stands for any `1.10.x`.
fn satisfies(version: &Version, constraint: &str, is_pin: bool) -> Option<bool> {
    constraint.split(',').try_fold(true, |so_far, clause| {
        let clause = clause.trim();
        let (operator, bound) = clause.split_at(clause.find(|character| !"<>=!~".contains(character))?);
        let (bound, parts) = parse(bound)?;
        let shares = |count: usize| {
            let numbers = |version: &Version| [version.major, version.minor, version.patch];
            numbers(version)[..count] == numbers(&bound)[..count]
        };
        let fits = match operator {
            "" if is_pin && parts < 3 => shares(parts),
            "" | "=" => *version == bound,
            "!=" => *version != bound,
            ">" => *version > bound,
            ">=" => *version >= bound,
            "<" => *version < bound,
            "<=" => *version <= bound,
            "~>" => *version >= bound && shares(parts - 1),
            _ => return None,
        };
        Some(so_far && fits)
    })
}

/// The newest version on offer that fits the pin, or else every requirement.
/// Offline, with no offer, it is the pin itself.
pub fn choose(
    tool: Tool,
    offered: Option<&[String]>,
    pinned: Option<&(Site, String)>,
    required: &[(Site, &str)],
) -> Result<String, (Problem, Option<Site>)> {
    if let Some((site, pin)) =
        pinned.filter(|(_, pin)| satisfies(&Version::new(0, 0, 0), pin, true).is_none())
    {
        let shown = pin.chars().take(40).flat_map(char::escape_debug).collect();
        return Err((Problem::BadVersion(shown), Some(site.clone())));
    }
    let Some(offered) = offered else {
        return Ok(pinned.map(|(_, pin)| pin.trim_start_matches('v').to_owned()).unwrap_or_default());
    };
    let mut fitting: Vec<_> = offered.iter().filter_map(|text| Some((parse(text)?.0, text))).collect();
    let none =
        |wanted: &str| Problem::NoVersion { tool, wanted: wanted.to_owned(), offered: offered.to_vec() };
    if let Some((site, pin)) = pinned {
        fitting.retain(|(version, _)| satisfies(version, pin, true) == Some(true));
        if fitting.is_empty() {
            return Err((none(pin), Some(site.clone())));
        }
    }
    for (site, constraint) in required {
        // The tool itself reports a malformed constraint, or one that the pin breaks.
        let fits = |(version, _): &(Version, &String)| satisfies(version, constraint, false) != Some(false);
        if fitting.iter().any(fits) {
            fitting.retain(fits);
        } else if pinned.is_none() {
            return Err((none(constraint), Some(site.clone())));
        }
    }
    fitting.into_iter().max().map(|(_, text)| text.clone()).ok_or_else(|| (none(">= 0"), None))
}

/// Whether this version is known to be too old to keep its lock in S3.
pub fn lacks_native_locking(version: &str) -> bool {
    parse(version).is_some_and(|(version, parts)| parts > 1 && (version.major, version.minor) < (1, 10))
}
