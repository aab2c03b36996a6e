//! Merges of trees by `git merge-tree`, which touch no checkout.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail};
use gix_hash::ObjectId;
use gix_object::tree::Editor;
use gix_object::{Kind, Tree, Write};
use gix_odb::loose;
use reconcilers::facts::Fact;
use tempfile::TempDir;

use super::graph::{Ancestry, Node};
use super::objects::Objects;
use super::status::records;
use super::trees::Changes;
use super::{read_common, version};
use crate::sys::error::fact;
use crate::sys::process::Process;

/// Merges trees. Its folder is made when it is first needed, and removed when it is dropped.
pub struct Sandbox<'a> {
    pub objects: &'a Objects,
    /// The checkout whose settings, attributes and merge drivers apply. Without one, none do.
    rules_of: Option<&'a Path>,
    /// Whether what is made stays in the repository.
    is_lasting: bool,
    folder: OnceLock<Fact<TempDir>>,
}

/// The result of a merge.
pub struct Merge {
    /// After a conflict, its files have conflict markers.
    pub tree: ObjectId,
    pub is_clean: bool,
    pub conflicts: Vec<String>,
}

impl<'a> Sandbox<'a> {
    /// For merges on which no setting has a say, and which leave nothing in the repository.
    pub fn new(objects: &'a Objects) -> Self {
        Self { objects, rules_of: None, is_lasting: false, folder: OnceLock::new() }
    }

    /// For merges as git would make them in `primary`, which leave nothing in the repository.
    pub fn for_trials(objects: &'a Objects, primary: &'a Path) -> Self {
        Self { rules_of: Some(primary), ..Self::new(objects) }
    }

    /// For the same merges, when their results are to be committed.
    pub fn for_landing(objects: &'a Objects, primary: &'a Path) -> Self {
        Self { is_lasting: true, ..Self::for_trials(objects, primary) }
    }

    /// Merges the change from the tree `base` to the tree `theirs` into the tree `ours`.
    pub fn merge(&self, base: ObjectId, ours: ObjectId, theirs: ObjectId) -> Result<Merge> {
        // Before 2.40 git takes no `--merge-base`, so the trees get commits that imply it.
        let base = [self.commit(base, &[])?];
        let sides = [self.commit(ours, &base)?, self.commit(theirs, &base)?];
        let output = (self.git()?)
            .args(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"])
            .args(sides.map(|id| id.to_string()))
            .output()?;
        let mut fields = records(&output.stdout);
        let first_line = fields.next().unwrap_or_default();
        let conflicts = fields.map(|name| String::from_utf8_lossy(name).into_owned()).collect();
        match (ObjectId::from_hex(first_line), output.status.code()) {
            (Ok(tree), Some(code @ (0 | 1))) => Ok(Merge { tree, is_clean: code == 0, conflicts }),
            _ => {
                version::require()?;
                bail!("git merge-tree failed ({}): {}", output.status, output.said())
            }
        }
    }

    /// The tree of all of `commits` merged together, as git makes one of several merge bases.
    pub fn join(&self, ancestry: &Ancestry, commits: &[Node]) -> Result<Option<ObjectId>> {
        let Some(&first) = commits.first() else { return Ok(None) };
        let mut tree = ancestry.graph.tree(first);
        for (joined, &other) in commits.iter().enumerate().skip(1) {
            let base = self.join(ancestry, &ancestry.merge_bases(&commits[..joined], &[other]))?;
            let base = base.unwrap_or(ObjectId::empty_tree(tree.kind()));
            tree = self.merge(base, tree, ancestry.graph.tree(other))?.tree;
        }
        Ok(Some(tree))
    }

    /// `tree` with `changes` made to it.
    pub(super) fn edit(&self, tree: ObjectId, changes: &Changes) -> Result<ObjectId> {
        let reader = self.objects.reader();
        let mut buffer = Vec::new();
        let entries = reader.tree(&tree, &mut buffer)?.map(|entry| Ok(entry?.into()));
        let root = Tree { entries: entries.collect::<Result<_>>()? };
        let mut editor = Editor::new(root, &reader, tree.kind());
        // A file may give way to a folder of its name, so what goes is taken out first.
        for (path, _) in changes.iter().filter(|(_, change)| change.new.is_none()) {
            editor.remove(path.split(|byte| *byte == b'/'))?;
        }
        for (path, file) in changes.iter().filter_map(|(path, it)| Some((path, it.new?))) {
            editor.upsert(path.split(|byte| *byte == b'/'), file.mode, file.id)?;
        }
        let store = self.store()?;
        Ok(editor.write(|tree| store.write(tree))?)
    }

    /// Stores the content of a file.
    pub fn blob(&self, bytes: &[u8]) -> Result<ObjectId> {
        Ok(self.store()?.write_buf(Kind::Blob, bytes)?)
    }

    /// A commit that is never pushed, and so needs no author and no key.
    pub fn commit(&self, tree: ObjectId, parents: &[ObjectId]) -> Result<ObjectId> {
        self.commit_as("A trial merge", tree, parents)
    }

    /// The same with this subject.
    pub fn commit_as(
        &self,
        subject: &str,
        tree: ObjectId,
        parents: &[ObjectId],
    ) -> Result<ObjectId> {
        let parents = String::from_iter(parents.iter().map(|id| format!("parent {id}\n")));
        let people = "author - <-> 1 +0000\ncommitter - <-> 1 +0000";
        let text = format!("tree {tree}\n{parents}{people}\n\n{subject}\n");
        Ok(self.store()?.write_buf(Kind::Commit, text.as_bytes())?)
    }

    /// A git call that sees what has been made here.
    pub fn git(&self) -> Result<Process> {
        Ok(match self.rules_of {
            Some(primary) if self.is_lasting => self.objects.git(primary),
            Some(primary) => self
                .objects
                .git(primary)
                .env("GIT_OBJECT_DIRECTORY", self.folder()?.join("objects")),
            None => read_common(self.folder()?)
                .without_env(&["GIT_CONFIG_COUNT", "GIT_ATTR_SOURCE"])
                .env("GIT_CONFIG_GLOBAL", "/dev/null")
                .env("GIT_CONFIG_NOSYSTEM", "1")
                .env("GIT_ATTR_NOSYSTEM", "1"),
        })
    }

    fn store(&self) -> Result<loose::Store> {
        let folder = if self.is_lasting { &self.objects.common_dir } else { self.folder()? };
        Ok(loose::Store::at(folder.join("objects"), self.objects.hash()))
    }

    fn folder(&self) -> Result<&Path> {
        let create = || fact(self.create().context("cannot set up a trial merge"));
        let folder = self.folder.get_or_init(create).as_ref();
        Ok(folder.map_err(|unknown| anyhow!(unknown.0.clone()))?.path())
    }

    /// A temporary repository that borrows the real objects.
    fn create(&self) -> Result<TempDir> {
        let hash = self.objects.hash();
        let folder = TempDir::with_prefix("hiveform-merge-")?;
        let inside = |name| folder.path().join(name);
        fs::create_dir(inside("refs"))?;
        fs::create_dir_all(inside("objects/info"))?;
        fs::write(inside("HEAD"), "ref: refs/heads/none\n")?;
        let config = format!(
            "[core]\nrepositoryFormatVersion = 1\nbare = true\nattributesFile = /dev/null\n\
             compression = 0\nfsync = none\n[extensions]\nobjectFormat = {hash}\n"
        );
        fs::write(inside("config"), config)?;
        // Quoted and in octal, a path may have any byte, even a newline.
        let real = std::path::absolute(self.objects.common_dir.join("objects"))?;
        let octal = real.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}"));
        fs::write(
            inside("objects/info/alternates"),
            format!("\"{}\"\n", String::from_iter(octal)),
        )?;
        self.objects.also_read(loose::Store::at(inside("objects"), hash));
        Ok(folder)
    }
}
