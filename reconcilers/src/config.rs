//! Other programs' JSON settings. Only the keys that change are shown or stored, since the rest of
//! such a file may be secret.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::action::{Action, Change};
use crate::address::Address;
use crate::facts::{Fact, Unknown};
use crate::finding::{Finding, Kind};
use crate::text::Description;
use crate::workspace::Decision;
use crate::world::World;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConfigFile {
    /// `.devswarm/config.json` in the Primary.
    #[serde(rename = "devswarm")]
    DevSwarm,
    /// `~/.anti-hall/settings.json`.
    AntiHall,
}

impl fmt::Display for ConfigFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Configure {
    pub file: ConfigFile,
    pub edits: Vec<Edit>,
}

/// Null stands for a key that is not there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub key: Vec<String>,
    pub from: Value,
    pub to: Value,
}

fn at<'a>(document: &'a Value, key: &[impl AsRef<str>]) -> &'a Value {
    key.iter().fold(document, |value, part| &value[part.as_ref()])
}

impl Edit {
    /// Says which key is in the way, if one that should hold keys holds something else.
    pub fn make(&self, document: &mut Value) -> Result<(), String> {
        let (last, tables) = self.key.split_last().expect("a key has a name");
        let mut table = document;
        for name in tables {
            table = &mut table[name];
            if !table.is_object() && !table.is_null() {
                return Err(format!("`{name}` is not a JSON object"));
            }
        }
        match &self.to {
            Value::Null => drop(table.as_object_mut().map(|table| table.shift_remove(last))),
            to => table[last] = to.clone(),
        }
        Ok(())
    }
}

impl Configure {
    pub(crate) fn of(file: ConfigFile) -> Self {
        Self { file, edits: Vec::new() }
    }

    pub(crate) fn set(&mut self, document: &Value, key: &[&str], to: Value) -> Fact<()> {
        let from = at(document, key).clone();
        if from != to {
            let edit = Edit { key: key.iter().map(|&part| part.into()).collect(), from, to };
            // One that cannot be made would be planned for ever.
            edit.make(&mut document.clone()).map_err(Unknown)?;
            self.edits.push(edit);
        }
        Ok(())
    }

    pub(crate) fn into_action(self, reason: &str) -> Option<Action> {
        let side = |value: fn(&Edit) -> &Value| {
            let set = self.edits.iter().filter(|edit| !value(edit).is_null());
            set.fold(Description::default(), |all, edit| all.with(&edit.key.join("."), value(edit)))
        };
        let diff = side(|edit| &edit.from).diff_to(&side(|edit| &edit.to));
        (!self.edits.is_empty())
            .then(|| Action::new(Address::Config(self.file), Change::Configure(self), reason, diff))
    }

    pub(crate) fn undo(&self, world: &World, reason: &str) -> Decision {
        let address = Address::Config(self.file);
        let document = (world.costly.configs.ask(self.file))
            .map_err(|unknown| Finding::unknown(address.clone(), "its content", &unknown))?;
        let mut back = Self::of(self.file);
        for Edit { key, from, to } in &self.edits {
            match at(document, key) {
                now if now == from => {}
                now if now == to => {
                    back.edits.push(Edit { key: key.clone(), from: to.clone(), to: from.clone() })
                }
                _ => {
                    let message = format!("`{}` has been changed since", key.join("."));
                    let hint = "edit the file yourself";
                    return Err(Finding::new(address, Kind::Blocked, "newer_work", message, hint));
                }
            }
        }
        Ok(back.into_action(reason))
    }
}
