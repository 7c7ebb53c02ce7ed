//! Expands a component into its environments, regions and workspaces.

use std::collections::{BTreeMap, BTreeSet};

use weir_core::ids::TargetId;
use weir_core::index::{Diagnostic, IndexOptions};

use crate::config::{DEFAULT_ENVIRONMENT, Layer, Layers, Name, Placeholders};
use crate::discover::{Component, Discovery};
use crate::problem::{Problem, Site};
use crate::{limits, path};

pub const DEFAULT_WORKSPACE: &str = "default";

pub struct Variant<'a> {
    pub component: &'a Component,
    pub id: TargetId,
    pub environment: &'a str,
    pub region: String,
    /// Set where the component has a target for each of a list of regions.
    pub one_of_regions: bool,
    pub workspace: String,
    /// The environments of this component that it follows.
    pub after: Vec<(String, Site)>,
    pub origins: Vec<(&'static str, Site)>,
}

impl<'a> Variant<'a> {
    pub fn named_environment(&self) -> Option<&'a str> {
        Some(self.environment).filter(|name| *name != DEFAULT_ENVIRONMENT)
    }

    pub fn placeholders(&'a self, options: &'a IndexOptions) -> Placeholders<'a> {
        Placeholders {
            environment: self.environment,
            component: &self.component.directory,
            repository: options.repository.as_str(),
            state_bucket: &options.state_bucket,
            region: &self.region,
            workspace: &self.workspace,
        }
    }
}

/// The values of a setting that has a singular and a plural key.
struct Axis<'a> {
    values: BTreeSet<&'a str>,
    listed: bool,
    site: Option<Site>,
}

fn names(names: &[Name]) -> BTreeSet<&str> {
    names.iter().map(|name| name.0.as_str()).collect()
}

fn axis<'a>(
    layers: &Layers<'a>,
    keys: [&str; 2],
    default: &'a str,
    get: impl Fn(&'a Layer) -> (Option<&'a str>, Option<&'a Vec<Name>>),
) -> Axis<'a> {
    let found = layers.find(|layer| match get(layer) {
        (Some(one), _) => Some((BTreeSet::from([one]), false)),
        (None, many) => Some((names(many?), true)),
    });
    match found {
        Some(((values, listed), layer)) => {
            Axis { values, listed, site: Some(layer.site(keys[usize::from(listed)])) }
        }
        None => Axis { values: BTreeSet::from([default]), listed: false, site: None },
    }
}

/// A component's targets, and the variable and backend files that any of them is given.
pub fn variants<'a>(
    discovery: &'a Discovery,
    component: &'a Component,
    options: &'a IndexOptions,
) -> Result<(Vec<Variant<'a>>, BTreeSet<String>), Diagnostic> {
    let listed = discovery.layers(component, None).find(|layer| layer.environments.as_ref());
    let environments = listed.map_or_else(|| component.own_environments(), |(listed, _)| names(listed));
    let (mut all, mut files) = (Vec::new(), BTreeSet::new());
    for &environment in &environments {
        let layers = discovery.layers(component, Some(environment));
        let regions = axis(&layers, ["region", "regions"], &options.region, |Layer { settings, .. }| {
            (settings.region.as_ref().map(|name| name.0.as_str()), settings.regions.as_ref())
        });
        let workspaces =
            axis(&layers, ["workspace", "workspaces"], DEFAULT_WORKSPACE, |Layer { settings, .. }| {
                (settings.workspace.as_ref().map(|name| name.0.as_str()), settings.workspaces.as_ref())
            });
        if all.len() + regions.values.len() * workspaces.values.len() > limits::COMPONENT_TARGETS {
            let message =
                format!("{} has more than {} targets", component.directory, limits::COMPONENT_TARGETS);
            let hint = "list fewer environments, regions or workspaces".to_owned();
            return Err(Problem::Settings { message, hint }.at(&Site::whole(&component.directory)));
        }
        let after = followed(discovery, component, environment, &environments);
        let sites = [
            ("environment", listed.map(|(_, layer)| layer.site("environments"))),
            ("region", regions.site),
            ("workspace", workspaces.site),
        ];
        for (region, workspace) in regions
            .values
            .iter()
            .flat_map(|region| workspaces.values.iter().map(move |name| (*region, *name)))
        {
            let suffixes = [
                ("@", environment, environment != DEFAULT_ENVIRONMENT),
                (":", region, regions.listed),
                ("+", workspace, workspaces.listed),
            ];
            let shown = suffixes.into_iter().filter(|suffix| suffix.2);
            let mut variant = Variant {
                component,
                id: shown.fold(component.directory.clone(), |id, (mark, name, _)| id + mark + name).into(),
                environment,
                region: region.to_owned(),
                one_of_regions: regions.listed,
                workspace: DEFAULT_WORKSPACE.to_owned(),
                after: after.clone(),
                origins: sites.iter().filter_map(|(key, site)| Some((*key, site.clone()?))).collect(),
            };
            variant.workspace = variant.placeholders(options).fill(workspace);
            if variant.workspace.is_empty()
                || !variant
                    .workspace
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.<>".contains(&byte))
            {
                let message = format!("{:?} cannot name a workspace", variant.workspace);
                let hint = "use letters, digits, `-`, `_` and `.`; {name} is the component's last directory"
                    .to_owned();
                return Err(Problem::Settings { message, hint }.at(&sites[2].1.clone().unwrap_or_default()));
            }
            let lists = [
                layers.find(|layer| layer.settings.var_files.as_ref()),
                layers.find(|layer| layer.settings.backend_files.as_ref()),
            ];
            let written = lists.into_iter().flatten().flat_map(|(templates, _)| templates);
            let filled = written.map(|template| variant.placeholders(options).fill(&template.0));
            files.extend(filled.filter_map(|file| path::configured(&component.directory, &file)));
            all.push(variant);
        }
    }
    Ok((all, files))
}

/// The nearest environments before this one that the component is in.
fn followed(
    discovery: &Discovery,
    component: &Component,
    environment: &str,
    present: &BTreeSet<&str>,
) -> Vec<(String, Site)> {
    let mut seen = BTreeMap::new();
    let mut pending = vec![environment];
    while let Some(later) = pending.pop() {
        let layers = discovery.layers(component, Some(later));
        let Some((earlier, layer)) = layers.find(|layer| layer.after.as_ref()) else { continue };
        for name in names(earlier) {
            if seen.insert(name, layer.site("after")).is_none() && !present.contains(name) {
                pending.push(name);
            }
        }
    }
    seen.into_iter()
        .filter(|(name, _)| present.contains(name))
        .map(|(name, site)| (name.to_owned(), site))
        .collect()
}
