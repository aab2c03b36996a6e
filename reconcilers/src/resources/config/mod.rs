//! Other programs' JSON settings. Only the keys that change are shown or stored, since the rest of
//! such a file may be secret.

use serde_json::Value;

use crate::facts::{ConfigFile, Fact, Unknown};
use crate::plan::Decision;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, Configure, KeyEdit};
use crate::plan::finding::Finding;
use crate::plan::world::World;
use crate::text::Description;

fn at<'a>(document: &'a Value, key: &[impl AsRef<str>]) -> &'a Value {
    key.iter().fold(document, |value, part| &value[part.as_ref()])
}

impl Configure {
    pub(crate) fn of(file: ConfigFile) -> Self {
        Self { file, edits: Vec::new() }
    }

    pub(crate) fn set(&mut self, document: &Value, key: &[&str], to: Value) -> Fact<()> {
        let from = at(document, key).clone();
        if from != to {
            let edit = KeyEdit { key: key.iter().map(|&part| part.into()).collect(), from, to };
            // An edit that cannot be made would be planned for ever, so it is tried on a copy.
            edit.make(&mut document.clone()).map_err(Unknown)?;
            self.edits.push(edit);
        }
        Ok(())
    }

    pub(crate) fn into_action(self, reason: &str) -> Option<Action> {
        let side = |value: fn(&KeyEdit) -> &Value| {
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
        for KeyEdit { key, from, to } in &self.edits {
            match at(document, key) {
                now if now == from => {}
                now if now == to => back.edits.push(KeyEdit {
                    key: key.clone(),
                    from: to.clone(),
                    to: from.clone(),
                }),
                _ => {
                    let message = format!("`{}` has been changed since", key.join("."));
                    let hint = "edit the file yourself";
                    return Err(Finding::newer_work(address, message, hint));
                }
            }
        }
        Ok(back.into_action(reason))
    }
}
