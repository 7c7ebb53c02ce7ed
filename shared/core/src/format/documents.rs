//! Every kind of document. The store takes no other type, and each needs a file in `tests/formats`.

use serde::Serialize;
use serde::de::DeserializeOwned;

#[expect(private_bounds, reason = "no other crate may add a kind")]
#[diagnostic::on_unimplemented(note = "list a stored type in shared/core/src/format/documents.rs")]
pub trait Document: Serialize + DeserializeOwned + Listed {}

trait Listed {}

pub trait Visitor {
    fn visit<T: Document>(&mut self, kind: &'static str);
}

macro_rules! documents {
    ($($kind:literal => $document:ty,)*) => {
        $(
            impl Listed for $document {}
            impl Document for $document {}
        )*

        pub fn visit_kinds(visitor: &mut impl Visitor) {
            $(visitor.visit::<$document>($kind);)*
        }
    };
}

documents! {
    "accounts" => crate::settings::Memberships,
    "admission" => crate::admission::Admission,
    "alert" => crate::delivery::Delivery,
    "changeset" => crate::changeset::Changeset,
    "claim" => crate::claim::StateClaim,
    "event" => crate::event::Event,
    "exchange" => crate::exchange::Directory,
    "hash-key" => crate::hash::StoredKey,
    "inbox" => crate::command::Inbox,
    "index" => crate::index::Index,
    "index-failure" => crate::protocol::IndexFailure,
    "job" => crate::job::Job,
    "ledger-head" => crate::pages::StoredHead,
    "ledger-page" => crate::pages::Page,
    "parameter-edits" => crate::parameters::Edits,
    "parameter-history" => crate::parameters::history::History,
    "parameter-plan" => crate::parameters::plan::Plan,
    "parameter-record" => crate::parameters::record::Record,
    "parameter-undo" => crate::parameters::history::Undo,
    "settings" => crate::settings::Settings,
    "sightings" => crate::preview::review::Sightings,
    "watch" => crate::preview::registry::Watch,
}
