//! What a binding lets one target do.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::hash::Hash;
use crate::index::{Index, StateRead, Target};
use crate::ledger::Footprint;
use crate::parameters::{Promotion, is_within};
use crate::settings::{ApprovalMode, Binding, Bindings};
use crate::state::{Backend, StateLocation};
use crate::text::matches;

/// Past this many, one block's states would not fit a session policy by name.
const MAX_NAMED_READS: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// With the target's account filled in.
    pub binding: Binding,
    /// The stricter of the binding's mode and the commit's.
    pub approval: ApprovalMode,
    /// The remote-state blocks that get a state session, with what each may read.
    pub reads: Vec<StateRead>,
}

impl Grant {
    /// A waiting or approved plan holds only while this is the same.
    pub fn terms(&self) -> Hash {
        let binding = &self.binding;
        let roles =
            (&binding.plan_role_arn, &binding.apply_role_arn, &binding.state_role_arn, &binding.profiles);
        Hash::of(&(roles, &binding.external_id, self.approval))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Refusal {
    #[error("no binding matches it; add one to the module's `repositories`, or exclude it in weir.toml")]
    NoBinding,
    #[error("its state {state} is outside its binding; add that to the binding's `state_locations`")]
    StateOutsideBinding { state: StateLocation },
    #[error("its lock table {table} is outside its binding; add that to the binding's `lock_tables`")]
    LockTableOutsideBinding { table: String },
    #[error(
        "it reads the state {state}, which is outside its binding; add that to the binding's `readable_states`"
    )]
    ReadOutsideBinding { state: StateLocation },
    #[error("no binding of its environment has `parameters`; add that to the module's `repositories`")]
    NoParameterBinding,
    #[error("the path {path} is outside its binding; add that to the binding's `parameters`")]
    PathOutsideBinding { path: String },
    #[error("the key {key} is outside its binding; add that to `kms_keys` in the binding's `parameters`")]
    KeyOutsideBinding { key: String },
}

/// Works out grants for the targets of one index.
pub struct Grants<'a> {
    state_bucket: &'a str,
    compiled: Bindings<'a>,
    /// By position in the index.
    bindings: Vec<Option<&'a Binding>>,
    /// States at keys that Weir chose, in order, with their owners' bindings.
    managed: Vec<(StateLocation, &'a Binding)>,
}

impl<'a> Grants<'a> {
    pub fn new(index: &Index, bindings: &'a [Binding], state_bucket: &'a str) -> Self {
        let compiled = Bindings::new(bindings);
        let bindings: Vec<_> = index.targets.iter().map(|target| compiled.find(target)).collect();
        let mut managed: Vec<_> = (index.targets.iter().zip(&bindings))
            .filter(|(target, _)| target.execution.backend.managed && target.promotion.is_none())
            .filter_map(|(target, binding)| Some((target.execution.backend.location(), (*binding)?)))
            .collect();
        managed.sort_by(|left, right| left.0.cmp(&right.0));
        Self { state_bucket, compiled, bindings, managed }
    }

    pub fn binding(&self, position: usize) -> Option<&'a Binding> {
        self.bindings[position]
    }

    /// For a target that the index does not have.
    pub fn find(&self, footprint: &Footprint) -> Option<&'a Binding> {
        self.compiled.find(footprint)
    }

    /// `asked_before` is the mode that the deploy branch asked for when the target was last clean,
    /// so that a commit cannot loosen the rule for its own changes.
    pub fn grant(
        &self,
        position: usize,
        target: &Target,
        asked_before: Option<ApprovalMode>,
    ) -> Result<Grant, Refusal> {
        self.under(self.bindings[position], target, asked_before)
    }

    /// The same for a target that need not be in the index.
    pub fn grant_apart(&self, target: &Target, asked_before: Option<ApprovalMode>) -> Result<Grant, Refusal> {
        self.under(self.compiled.find(target), target, asked_before)
    }

    fn under(
        &self,
        written: Option<&Binding>,
        target: &Target,
        asked_before: Option<ApprovalMode>,
    ) -> Result<Grant, Refusal> {
        let asked = target.approval.max(asked_before);
        if let Some(promotion) = &target.promotion {
            return promote(written, target, promotion, asked);
        }
        let written = written.ok_or(Refusal::NoBinding)?;
        let binding = written.in_account(target.account.as_ref());
        allow_writes(&binding, &target.execution.backend)?;
        let reads = target
            .execution
            .state_reads
            .iter()
            .filter_map(|read| self.read(written, &binding, read).transpose());
        let reads = reads.collect::<Result<_, _>>()?;
        Ok(Grant { approval: asked.unwrap_or(binding.approval).max(binding.approval), binding, reads })
    }

    /// `None` leaves the block to read with the providers' role, as it would without Weir.
    fn read(
        &self,
        written: &Binding,
        binding: &Binding,
        read: &StateRead,
    ) -> Result<Option<StateRead>, Refusal> {
        let mut allowed = BTreeSet::new();
        let mut complete = !read.locations.is_empty();
        for wanted in &read.locations {
            let pattern =
                covering(&binding.state_locations, wanted).or(covering(&binding.readable_states, wanted));
            if let Some(pattern) = pattern {
                allowed.insert(if read.locations.len() > MAX_NAMED_READS { pattern } else { wanted.clone() });
                continue;
            }
            let is_managed = wanted.bucket == self.state_bucket;
            let peers = if is_managed { self.peers(written, wanted) } else { Vec::new() };
            // A team's role may well be able to read a neighbour's bucket. One that is not known cannot be judged.
            let needs_grant = is_managed || (binding.team.is_some() && !wanted.bucket.contains('*'));
            if peers.is_empty() && needs_grant {
                return Err(Refusal::ReadOutsideBinding { state: wanted.clone() });
            }
            complete &= !peers.is_empty();
            allowed.extend(peers);
        }
        Ok(complete.then(|| StateRead { locations: allowed.into_iter().collect(), ..read.clone() }))
    }

    /// Targets under one binding are in the same hands, so they may read each other's states.
    fn peers(&self, binding: &Binding, wanted: &StateLocation) -> Vec<StateLocation> {
        let prefix = wanted.key.split('*').next().unwrap_or_default();
        let start = self.managed.partition_point(|(state, _)| state.key.as_str() < prefix);
        self.managed[start..]
            .iter()
            .take_while(|(state, _)| state.key.starts_with(prefix))
            .filter(|(state, owner)| std::ptr::eq(*owner, binding) && matches(&wanted.key, &state.key))
            .map(|(state, _)| state.clone())
            .collect()
    }
}

/// `binding` has its account filled in.
pub(crate) fn allow_writes(binding: &Binding, backend: &Backend) -> Result<(), Refusal> {
    let state = backend.location();
    if !backend.managed && covering(&binding.state_locations, &state).is_none() {
        return Err(Refusal::StateOutsideBinding { state });
    }
    let outside = backend.lock_table.as_ref().filter(|table| !binding.lock_tables.contains(table));
    outside.map_or(Ok(()), |table| Err(Refusal::LockTableOutsideBinding { table: table.clone() }))
}

/// Parameters have no preview to be reviewed by, so they wait only where someone asks for that.
fn promote(
    binding: Option<&Binding>,
    target: &Target,
    promotion: &Promotion,
    asked: Option<ApprovalMode>,
) -> Result<Grant, Refusal> {
    let (binding, allowed) = binding
        .and_then(|binding| Some((binding, binding.parameters.as_ref()?)))
        .ok_or(Refusal::NoParameterBinding)?;
    let environment = target.environment_name();
    for (path, roots) in [(&promotion.staged, &allowed.staged_paths), (&promotion.live, &allowed.live_paths)]
    {
        if !roots.iter().any(|root| is_within(path, &root.replace("{environment}", environment))) {
            return Err(Refusal::PathOutsideBinding { path: path.clone() });
        }
    }
    if let Some(key) = promotion.kms_key.as_ref().filter(|key| !allowed.kms_keys.contains(key)) {
        return Err(Refusal::KeyOutsideBinding { key: key.clone() });
    }
    let confirms = allowed.confirm || asked == Some(ApprovalMode::Manual);
    let approval = if confirms { ApprovalMode::Manual } else { ApprovalMode::Auto };
    Ok(Grant { binding: binding.clone(), approval, reads: Vec::new() })
}

/// The first `bucket/key` pattern that covers `state`.
fn covering(patterns: &[String], state: &StateLocation) -> Option<StateLocation> {
    // The backend and S3 could disagree about which object a key with dot segments names.
    if state.key.split('/').any(|segment| matches!(segment, "." | "..")) {
        return None;
    }
    let mut parts = patterns.iter().filter_map(|pattern| pattern.split_once('/'));
    let (bucket, key) =
        parts.find(|(bucket, key)| matches(bucket, &state.bucket) && matches(key, &state.key))?;
    Some(StateLocation { bucket: bucket.to_owned(), key: key.to_owned() })
}
