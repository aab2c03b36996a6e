//! A change to another program's settings. Both sides are held, so that it can be reversed. The journal stores it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::facts::ConfigFile;

/// Edits some keys of one settings file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Configure {
    pub file: ConfigFile,
    pub edits: Vec<KeyEdit>,
}

/// One key's value before and after. Null stands for a key that is not there.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KeyEdit {
    pub key: Vec<String>,
    pub from: Value,
    pub to: Value,
}

impl KeyEdit {
    /// Makes the edit. It fails, naming the key, if a key on the way holds something other than an
    /// object.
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
