//! `for_each`: one table that stands for several workspaces.
//!
//! It is expanded before the keys are read, so that `{each}` works in every value and an error
//! points at what was typed.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use super::Diagnostic;
use super::parse::{MOST_WORKSPACES, too_many_workspaces};

/// What each item is filled in for.
pub const EACH: &str = "{each}";
/// The key that lists the items.
pub const FOR_EACH: &str = "for_each";
/// Bounds the memory of all copies together.
const MOST_BYTES: usize = 32 << 20;

type Value<'a> = Spanned<DeValue<'a>>;

/// Replaces each table that has `for_each` with one for each item. The `for_each` of such a copy
/// holds only its own item.
pub(super) fn expand(document: &mut DeTable) -> Result<(), Diagnostic> {
    let Some(DeValue::Table(workspaces)) = document.get_mut("workspaces").map(Spanned::get_mut)
    else {
        return Ok(());
    };
    let mut room = MOST_BYTES;
    let mut expanded = DeTable::new();
    for (name, table) in std::mem::take(workspaces) {
        let mut copies = Vec::new();
        match table.get_ref().get(FOR_EACH) {
            None if name.get_ref().contains(EACH) => {
                let help = "list what it stands for, as in `for_each = [\"a\", \"b\"]`";
                return Err(error(name.span(), "this table has `{each}` and no `for_each`", help));
            }
            None => copies.push((name.span(), name, table)),
            Some(list) => {
                let items = items(list)?;
                if items.len() > 1 && !name.get_ref().contains(EACH) {
                    let message = "every item of `for_each` would get this same branch";
                    return Err(error(name.span(), message, "put `{each}` in the name"));
                }
                for item in &items {
                    let own = name.get_ref().replace(EACH, item.get_ref());
                    let copy = filled(&table, item, &mut room).ok_or_else(|| {
                        let message = "`for_each` makes the manifest larger than 32 MiB";
                        error(list.span(), message, "list fewer items, or shorten the prompt")
                    })?;
                    copies.push((item.span(), Spanned::new(name.span(), own.into()), copy));
                }
            }
        }
        for (place, name, table) in copies {
            if expanded.len() == MOST_WORKSPACES {
                return Err(too_many_workspaces(place));
            }
            if expanded.contains_key(name.get_ref().as_ref()) {
                let message = format!("`{}` is declared twice", name.get_ref());
                return Err(error(place, message, "take it out of `for_each`, or keep one table"));
            }
            expanded.insert(name, table);
        }
    }
    *workspaces = expanded;
    Ok(())
}

fn items(list: &Value) -> Result<Vec<Spanned<String>>, Diagnostic> {
    let wrong = |place: &Value| {
        let message = "`for_each` takes a list of words or whole numbers";
        error(place.span(), message, "write it as `for_each = [\"a\", \"b\"]`")
    };
    let items = list.get_ref().as_array().ok_or_else(|| wrong(list))?;
    if items.len() > MOST_WORKSPACES {
        return Err(too_many_workspaces(list.span()));
    }
    let text = |item: &Value| match item.get_ref() {
        DeValue::String(text) if !text.is_empty() => Some(text.to_string()),
        DeValue::Integer(it) => {
            Some(i64::from_str_radix(it.as_str(), it.radix()).ok()?.to_string())
        }
        _ => None,
    };
    items.iter().map(|it| Ok(Spanned::new(it.span(), text(it).ok_or_else(|| wrong(it))?))).collect()
}

/// A copy of `value` with the item filled in. None once the copies have used up their `room`.
fn filled<'a>(value: &Value<'a>, item: &Spanned<String>, room: &mut usize) -> Option<Value<'a>> {
    *room = room.checked_sub(size_of::<Value>())?;
    let copy = match value.get_ref() {
        DeValue::String(text) => {
            let growth = text.matches(EACH).count() * item.get_ref().len();
            *room = room.checked_sub(text.len() + growth)?;
            DeValue::String(text.replace(EACH, item.get_ref()).into())
        }
        DeValue::Array(values) => {
            DeValue::Array(values.iter().map(|it| filled(it, item, room)).collect::<Option<_>>()?)
        }
        DeValue::Table(table) => {
            let mut copy = DeTable::new();
            for (key, value) in table {
                let value = if key.get_ref() == FOR_EACH {
                    let own =
                        Spanned::new(item.span(), DeValue::String(item.get_ref().clone().into()));
                    Spanned::new(value.span(), DeValue::Array(DeArray::from_iter([own])))
                } else {
                    filled(value, item, room)?
                };
                copy.insert(key.clone(), value);
            }
            DeValue::Table(copy)
        }
        other => other.clone(),
    };
    Some(Spanned::new(value.span(), copy))
}

fn error(span: Range<usize>, message: impl Into<String>, help: &str) -> Diagnostic {
    Diagnostic { message: message.into(), span, help: Some(help.into()) }
}
