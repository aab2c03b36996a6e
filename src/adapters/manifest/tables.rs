//! Editing and removing workspaces' tables, in a way that keeps a person's comments and layout.

use anyhow::{Context, Result};
use reconcilers::manifest::{EACH, FOR_EACH};
use reconcilers::names::Branch;
use toml_edit::{Array, DocumentMut, Item, TableLike, Value};

use super::ManifestFile;

/// Starts the header of a table that is removed. No manifest can contain it.
const GONE: char = '\0';

/// A manifest that is being edited.
pub struct Tables<'a> {
    file: &'a ManifestFile,
    document: DocumentMut,
}

impl<'a> Tables<'a> {
    pub fn of(file: &'a ManifestFile) -> Result<Self> {
        Ok(Self { file, document: file.text.replace("\r\n", "\n").parse()? })
    }

    /// The manifest as it is now, with the line endings that it had.
    pub fn into_file(self) -> ManifestFile {
        let text = self.document.to_string();
        let text = String::from_iter(text.split_inclusive('\n').filter(|it| !it.starts_with(GONE)));
        let text = if self.file.text.contains("\r\n") { text.replace('\n', "\r\n") } else { text };
        ManifestFile { path: self.file.path.clone(), text }
    }

    /// Sets one key of a workspace. A comment beside the old value stays.
    pub fn set(&mut self, branch: &Branch, key: &str, value: impl Into<Value>) -> Result<()> {
        let mut value = value.into();
        let own = self.own_table(branch)?;
        let table = own.as_table_like_mut().context("a workspace is a table")?;
        match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => {
                table.insert(key, value.into());
                own.as_inline_table_mut()
                    .filter(|it| !it.is_dotted())
                    .into_iter()
                    .for_each(|it| it.fmt());
            }
        }
        Ok(())
    }

    /// Takes one key out of a workspace's table.
    pub fn unset(&mut self, branch: &Branch, key: &str) -> Result<()> {
        self.own_table(branch)?.as_table_like_mut().map(|table| table.remove(key));
        Ok(())
    }

    /// Takes a workspace out. Of the comments above its table, only those that touch it go along.
    pub fn remove(&mut self, branch: &Branch) -> Result<()> {
        let (name, item) = self.find(branch)?;
        let workspaces = self.workspaces()?;
        if let Some(place) = item
            && take_item(workspaces, &name, place).is_some()
        {
            return Ok(());
        }
        match workspaces.get_mut(&name).and_then(Item::as_table_mut) {
            Some(table) if !table.is_dotted() && !table.is_implicit() => {
                let above = table.decor().prefix().and_then(|it| it.as_str()).unwrap_or_default();
                let apart =
                    above.rsplit_once("\n\n").map(|(apart, _)| apart).filter(|it| it.contains('#'));
                let kept = apart.map(|it| format!("{it}\n")).unwrap_or_default();
                table.clear();
                table.decor_mut().set_prefix(format!("{kept}{GONE}"));
            }
            _ => _ = workspaces.remove(&name),
        }
        Ok(())
    }

    fn workspaces(&mut self) -> Result<&mut dyn TableLike> {
        let workspaces = self.document.get_mut("workspaces").and_then(Item::as_table_like_mut);
        workspaces.context("the manifest has no workspaces")
    }

    /// The name of the table that declares it, and its place in that table's `for_each`.
    fn find(&mut self, branch: &Branch) -> Result<(String, Option<usize>)> {
        let workspaces = self.workspaces()?;
        if workspaces.contains_key(branch.as_str()) {
            return Ok((branch.to_string(), None));
        }
        let is_it = |name: &str, item: &Value| {
            let text =
                item.as_str().map(String::from).or(item.as_integer().map(|it| it.to_string()));
            text.is_some_and(|text| name.replace(EACH, &text) == branch.as_str())
        };
        let found = workspaces.iter().find_map(|(name, table)| {
            let place =
                table.get(FOR_EACH)?.as_array()?.iter().position(|item| is_it(name, item))?;
            Some((name.to_owned(), Some(place)))
        });
        found.with_context(|| format!("the manifest has no table for `{branch}`"))
    }

    /// A table that holds for this workspace alone. One of several in a `for_each` gets a copy.
    fn own_table(&mut self, branch: &Branch) -> Result<&mut Item> {
        let (mut name, item) = self.find(branch)?;
        let workspaces = self.workspaces()?;
        if let Some(item) = item.and_then(|place| take_item(workspaces, &name, place)) {
            let mut copy = workspaces.get(&name).cloned().unwrap_or_default();
            copy[FOR_EACH] = Array::from_iter([item.decorated("", "")]).into();
            copy.as_table_mut().into_iter().for_each(|it| it.decor_mut().clear());
            name = branch.to_string();
            workspaces.insert(&name, copy);
        }
        workspaces.get_mut(&name).context("it was just found")
    }
}

/// Takes an item out of a table's `for_each`, unless it is the only one.
fn take_item(workspaces: &mut dyn TableLike, name: &str, place: usize) -> Option<Value> {
    let items =
        workspaces.get_mut(name)?.get_mut(FOR_EACH)?.as_array_mut().filter(|it| it.len() > 1)?;
    let item = items.remove(place);
    // What stood before it holds the comment of the item above, and the first item's spacing.
    let before = item.decor().prefix().cloned().unwrap_or_default();
    match items.get_mut(place) {
        Some(next) => next.decor_mut().set_prefix(before),
        None => {
            let comment = before.as_str().filter(|it| it.contains('#'));
            comment.into_iter().for_each(|it| items.set_trailing(it.trim_end_matches([' ', '\t'])));
        }
    }
    Some(item)
}
