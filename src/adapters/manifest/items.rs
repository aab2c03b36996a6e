//! The items of `add --from`: JSON objects whose fields are filled into a task's texts.

use std::fmt::Display;
use std::io::stdin;
use std::path::Path;

use anyhow::Result;
use bytesize::ByteSize;
use serde_json::{Deserializer, Value};

use crate::sys::error::refuse;
use crate::sys::files::{read_users_stream, read_users_text};

const LIMIT: ByteSize = ByteSize::mib(16);
const MOST_ITEMS: usize = 5000;

/// One object of the input.
pub struct Item {
    /// Which one it is, in words.
    place: String,
    fields: Value,
}

/// What the input is called in messages.
pub fn name_of(file: &Path) -> String {
    if file == "-" { "stdin".into() } else { file.display().to_string() }
}

/// Reads an array, or objects or arrays one after the other. `-` is stdin.
pub fn read(file: &Path) -> Result<Vec<Item>> {
    let name = name_of(file);
    let text = if file == "-" {
        read_users_stream(stdin(), &name, LIMIT)?
    } else {
        read_users_text(file, LIMIT)?
    };
    let mut items = Vec::new();
    let mut values = Deserializer::from_str(&text).into_iter::<Value>();
    let mut line = 1;
    let mut counted = 0;
    while let Some(value) = values.next() {
        let value = value.map_err(|error| {
            let hint =
                "give it a JSON array of objects, or one object on each line; nothing was added";
            refuse(format!("{name} is not JSON: {error}"), hint)
        })?;
        line += text[counted..values.byte_offset()].matches('\n').count();
        counted = values.byte_offset();
        let (all, at) = match value {
            Value::Array(all) => (all, String::new()),
            one => (vec![one], format!(" (line {line})")),
        };
        for fields in all {
            let item = Item { place: format!("item {}{at} of {name}", items.len() + 1), fields };
            if items.len() == MOST_ITEMS {
                return Err(item.refuse(format!("it is over the limit of {MOST_ITEMS} items")));
            }
            if !item.fields.is_object() {
                return Err(item.refuse("it is not an object, such as {\"name\": \"lru\"}"));
            }
            items.push(item);
        }
    }
    Ok(items)
}

impl Item {
    /// The error that names it.
    pub fn refuse(&self, flaw: impl Display) -> anyhow::Error {
        refuse(format!("{}: {flaw}", self.place), "mend that or leave it out; nothing was added")
    }

    /// `template` with each `{field}` or `{field.inner}` filled in. What is filled in is never
    /// looked at again, and `{{` and `}}` stand for braces.
    pub fn fill(&self, template: &str) -> Result<String> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
        };
        let mut filled = String::new();
        let mut rest = template;
        while let Some(at) = rest.find(['{', '}']) {
            filled += &rest[..at];
            let (brace, after) = rest[at..].split_at(1);
            match after.split_once('}').filter(|(name, _)| brace == "{" && is_name(name)) {
                Some((name, after)) => {
                    filled += &self.text_of(name)?;
                    rest = after;
                }
                None => {
                    filled += brace;
                    rest = after.strip_prefix(brace).unwrap_or(after);
                }
            }
        }
        Ok(filled + rest)
    }

    fn text_of(&self, name: &str) -> Result<String> {
        let inner = || self.fields.pointer(&format!("/{}", name.replace('.', "/")));
        match self.fields.get(name).or_else(inner) {
            Some(Value::String(text)) => Ok(text.replace("\r\n", "\n")),
            Some(Value::Null) => Ok(String::new()),
            Some(Value::Array(_) | Value::Object(_)) => {
                Err(self.refuse(format!("its `{name}` is a list or an object, and no text")))
            }
            Some(other) => Ok(other.to_string()),
            None => {
                let has = self.fields.as_object().into_iter().flat_map(|it| it.keys());
                Err(self.refuse(format!(
                    "it has no `{name}`, only {}",
                    reconcilers::text::some_of(has, 10)
                )))
            }
        }
    }
}
