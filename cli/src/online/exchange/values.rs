//! Gathers the exchange's values from the ledgers.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use weir_core::exchange::{Catalogue, Home, PARAMETER, Party, ROOT, Read};
use weir_core::ids::{RepositoryId, TargetId};
use weir_core::ledger::Entries;

#[derive(Debug, Default, Serialize)]
pub struct Value {
    pub name: String,
    /// The parameter's text, if it is no secret and the caller may read it.
    #[expect(clippy::struct_field_names, reason = "it is the name in the JSON")]
    pub value: Option<String>,
    /// As a variable's `type` spells it. A secret has none.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub home: Option<Home>,
    /// `None` for a value that is read, and that no target publishes.
    pub producer: Option<Party>,
    pub readers: BTreeSet<Party>,
}

/// The service, the region, the instance's name and the key, or as many of them as a name has.
fn levels(name: &str) -> impl Iterator<Item = &str> {
    name.strip_prefix(ROOT)
        .and_then(|rest| rest.strip_prefix('/'))
        .into_iter()
        .flat_map(|rest| rest.splitn(4, '/'))
}

impl Value {
    pub fn service(&self) -> &str {
        levels(&self.name).next().unwrap_or_default()
    }

    pub fn instance_and_key(&self) -> Option<(&str, &str)> {
        levels(&self.name).nth(2).zip(levels(&self.name).nth(3))
    }
}

/// Sorted by name, with one for each producer.
pub fn collect(ledgers: &BTreeMap<RepositoryId, Entries>) -> Vec<Value> {
    let party = |repository: &RepositoryId, target: &TargetId| Party {
        repository: repository.clone(),
        target: target.clone(),
    };
    let is_exchanged = |name: &&str| levels(name).next().is_some();
    let entries = || {
        ledgers.iter().flat_map(|(id, all)| all.iter().map(move |(target, entry)| (party(id, target), entry)))
    };

    let mut values = BTreeMap::new();
    for (producer, entry) in entries() {
        for name in
            entry.published.keys().filter_map(|name| name.strip_prefix(PARAMETER)).filter(is_exchanged)
        {
            let named = entry.homes.iter().find(|home| levels(name).nth(1) == Some(&home.region));
            let value = Value {
                name: name.to_owned(),
                kind: entry.types.get(name).cloned(),
                home: named.or(entry.homes.first()).cloned(),
                producer: Some(producer.clone()),
                ..Value::default()
            };
            values.insert((name, Some(producer.clone()), None), value);
        }
    }
    let catalogue = Catalogue::new(ledgers);
    for (reader, entry) in entries() {
        for read in &entry.reads {
            let Read::Parameter { name, home } = read else { continue };
            let mut is_published = false;
            for source in catalogue.sources(read) {
                let name = source.value.strip_prefix(PARAMETER).unwrap_or_default();
                if let Some(value) =
                    values.get_mut(&(name, Some(party(source.repository, source.target)), None))
                {
                    value.readers.insert(reader.clone());
                    is_published = true;
                }
            }
            if !is_published && is_exchanged(&name.as_str()) {
                // A read by path has no one parameter to fetch.
                let found = home.clone().filter(|_| !name.contains('*'));
                let orphan = || Value { name: name.clone(), home: found, ..Value::default() };
                values
                    .entry((name, None, home.as_ref()))
                    .or_insert_with(orphan)
                    .readers
                    .insert(reader.clone());
            }
        }
    }
    values.into_values().collect()
}

#[cfg(test)]
mod tests {
    use weir_core::hash::Hash;
    use weir_core::ledger::Entry;

    use super::*;

    #[test]
    fn a_reader_belongs_to_the_producer_in_its_own_account() {
        const ID: &str = "/tf-cix/net/eu-west-1/main/id";
        let home = |account: &str| Home { account: account.into(), region: "eu-west-1".into() };
        let producer = |account| Entry {
            published: [ID, "/private/id"].map(|name| (format!("{PARAMETER}{name}"), Hash::default())).into(),
            homes: [home(account)].into(),
            ..Entry::default()
        };
        let reader = |account, name: &str| Entry {
            reads: [Read::Parameter { home: Some(home(account)), name: name.into() }].into(),
            ..Entry::default()
        };
        let producers = [("net#1".into(), producer("1")), ("net#2".into(), producer("2"))];
        let readers = [("all".into(), reader("2", "/tf-cix/net/*")), ("lost".into(), reader("3", ID))];
        let ledgers = [("infra", producers), ("apps", readers)];
        let ledgers = ledgers.map(|(id, entries)| (id.into(), entries.into_iter().collect())).into();

        let names =
            |parties: &mut dyn Iterator<Item = &Party>| parties.map(Party::to_string).collect::<String>();
        let describe = |value: &Value| [names(&mut value.producer.iter()), names(&mut value.readers.iter())];
        let found: Vec<_> = collect(&ledgers).iter().map(describe).collect();
        assert_eq!(found, [["", "lost in apps"], ["net#1 in infra", ""], ["net#2 in infra", "all in apps"]]);
    }
}
