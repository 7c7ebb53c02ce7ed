//! `depends_on`, `ignore_dependencies` and `after`.

use std::collections::{BTreeSet, HashMap};

use super::{Edge, EdgeKind, Findings};
use crate::config::DEFAULT_ENVIRONMENT;
use crate::discover::Discovery;
use crate::inputs::Glob;
use crate::problem::Problem;
use crate::sources::Sources;
use crate::target::Draft;
use crate::{limits, path, pattern};

/// Finds targets by the names that `weir.toml` uses for them.
pub struct Names<'a> {
    sources: &'a Sources<'a>,
    discovery: &'a Discovery,
    drafts: &'a [Draft],
    /// Components and target ids.
    sorted: BTreeSet<String>,
    components: HashMap<&'a str, Vec<usize>>,
    ids: HashMap<&'a str, usize>,
}

impl<'a> Names<'a> {
    pub fn new(sources: &'a Sources<'a>, discovery: &'a Discovery, drafts: &'a [Draft]) -> Self {
        let (mut components, mut ids) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (position, Draft { target, .. }) in drafts.iter().enumerate() {
            components.entry(target.component.as_str()).or_default().push(position);
            ids.insert(target.id.as_str(), position);
        }
        let sorted = components.keys().chain(ids.keys()).map(|name| (*name).to_owned()).collect();
        Self { sources, discovery, drafts, sorted, components, ids }
    }

    /// A name is from the root, unless it starts with `./` or `../`.
    fn base(&self, from: usize, written: &str) -> &'a str {
        let is_relative = written.starts_with("./") || written.starts_with("..");
        if is_relative { &self.drafts[from].target.component } else { path::ROOT }
    }

    /// The targets of each component that a name or a glob matches, and each target that it matches alone.
    fn find(&self, from: usize, written: &str) -> Vec<Vec<usize>> {
        let base = self.base(from, written);
        let group =
            |name: &str| self.components.get(name).cloned().or_else(|| Some(vec![*self.ids.get(name)?]));
        if let Some(literal) =
            path::join(base, written.trim_end_matches("@default")).and_then(|name| group(&name))
        {
            return vec![literal];
        }
        let Some(glob) = Glob::new(self.sources, base, written).filter(|_| pattern::is_glob(written)) else {
            return Vec::new();
        };
        let names_targets = written.contains(['@', ':', '+']);
        let matched = glob
            .select(&self.sorted)
            .filter(|name| names_targets || self.components.contains_key(name.as_str()));
        matched.filter_map(|name| group(name)).collect()
    }

    pub fn drop_ignored(&self, edges: &mut Vec<Edge>) {
        let mut ignored = BTreeSet::new();
        for (position, draft) in self.drafts.iter().enumerate() {
            for (written, _) in draft.detail.list("ignore_dependencies") {
                ignored.extend(
                    self.find(position, written).into_iter().flatten().map(|upstream| (position, upstream)),
                );
            }
        }
        edges.retain(|edge| !ignored.contains(&(edge.target, edge.upstream)));
    }

    pub fn link(&self, findings: &mut Findings) {
        for (position, draft) in self.drafts.iter().enumerate() {
            for (written, site) in draft.detail.list("depends_on") {
                let groups = self.find(position, written);
                if groups.is_empty() {
                    match self.explain_absence(
                        position,
                        written,
                        findings.stopped.len() < limits::SUGGESTIONS,
                    ) {
                        idle @ Problem::IdleDependency(_) => findings.diagnostics.push(idle.at(site)),
                        problem => findings.stop([position], &problem, site),
                    }
                }
                if groups.iter().flatten().any(|upstream| self.drafts[*upstream].detail.not_run) {
                    findings.diagnostics.push(Problem::IdleDependency(written.clone()).at(site));
                }
                // One entry may give `depends_on` to many components, the one that it names among them.
                let upstreams = groups.into_iter().flat_map(|group| self.counterparts(position, group));
                let others = upstreams.filter(|upstream| *upstream != position);
                findings.edges.extend(
                    others.map(|upstream| {
                        Edge::new(position, upstream, EdgeKind::DependsOn, Some(site.clone()))
                    }),
                );
            }
            for (environment, site) in &draft.after {
                let siblings = self.components[draft.target.component.as_str()].iter();
                let earlier = siblings.filter(|sibling| {
                    self.drafts[**sibling].target.environment.as_deref().unwrap_or(DEFAULT_ENVIRONMENT)
                        == environment
                });
                findings.edges.extend(
                    earlier
                        .map(|upstream| Edge::new(position, *upstream, EdgeKind::After, Some(site.clone()))),
                );
            }
        }
    }

    /// Narrows a component's targets to those in the same environment, region and workspace, where it has such.
    fn counterparts(&self, position: usize, mut group: Vec<usize>) -> Vec<usize> {
        let own = &self.drafts[position].target;
        let likenesses: [&dyn Fn(&usize) -> bool; 3] = [
            &|other| self.drafts[*other].target.environment == own.environment,
            &|other| self.drafts[*other].target.execution.region == own.execution.region,
            &|other| {
                self.drafts[*other].target.execution.backend.workspace == own.execution.backend.workspace
            },
        ];
        for is_alike in likenesses {
            if !group.iter().any(is_alike) {
                break;
            }
            group.retain(is_alike);
        }
        group
    }

    fn explain_absence(&self, position: usize, written: &str, suggests: bool) -> Problem {
        let name = path::join(self.base(position, written), written).unwrap_or_default();
        let directory = name.split('@').next().unwrap_or_default();
        if self.discovery.unknown.iter().any(|unknown| unknown == directory) {
            Problem::BrokenDependency(written.to_owned())
        } else if self.discovery.roots.contains(&name) {
            Problem::IdleDependency(written.to_owned())
        } else {
            let names = || self.sorted.iter().map(String::as_str).take_while(|_| suggests);
            let in_full = names().find(|known| path::name(known) == name);
            let meant = in_full.or_else(|| pattern::nearest(&name, names())).map(str::to_owned);
            Problem::NoSuchDependency(written.to_owned(), meant)
        }
    }
}
