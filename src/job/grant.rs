//! What a job's numbers took to see. A name can outlive its rights, or be shared by keys and tokens that differ in
//! them, so being the owner is not enough.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::Permission;
use crate::connector::{Caller, Catalog};
use crate::error::{Code, Error, Result};
use crate::view::View;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Grant {
    /// Raw SQL has none.
    pub topic: Option<String>,
    /// For each attribute that restricts the topic, the values that were read; none for all of them.
    attributes: BTreeMap<String, Option<Vec<String>>>,
}

impl Grant {
    pub fn of(view: &View, caller: &Caller) -> Self {
        let values =
            |name: &str| caller.attributes.get(name).filter(|_| !caller.may(Permission::Unrestricted)).cloned();
        let attributes = view.restrict.iter().map(|(_, name)| (name.clone(), values(name))).collect();
        Self { topic: Some(view.topic.clone()), attributes }
    }

    /// Whether its tables have rows that it does not cover.
    pub fn is_restricted(&self) -> bool {
        self.attributes.values().any(Option::is_some)
    }

    pub fn check(&self, reader: &Caller, catalog: &Catalog) -> Result<()> {
        let Some(topic) = &self.topic else { return reader.require(Permission::Sql) };
        let is_listed = reader.topics.as_ref().is_none_or(|topics| topics.contains(topic));
        let covers = |(name, read): (&String, &Option<Vec<String>>)| {
            let held: Option<foldhash::HashSet<_>> = reader.attributes.get(name).map(|held| held.iter().collect());
            read.as_ref().zip(held).is_some_and(|(read, held)| read.iter().all(|value| held.contains(value)))
        };
        // A caller's topics can name it by its alias.
        if (is_listed || catalog.view(topic, reader).is_ok())
            && (reader.may(Permission::Unrestricted) || self.attributes.iter().all(covers))
        {
            return Ok(());
        }
        Err(Error::new(Code::Forbidden, "the job was submitted with rights to rows that you do not have now"))
    }
}
