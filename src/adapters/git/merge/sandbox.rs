//! Trial merges by `git merge-tree`, in a temporary repository that borrows the real objects.
//!
//! What git writes stays there. The real repository's settings, attributes and merge drivers are
//! not there, and the user's are turned off.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail};
use gix_hash::ObjectId;
use gix_object::{Kind, Write};
use gix_odb::loose;
use reconcilers::facts::Fact;
use tempfile::TempDir;

use crate::adapters::git::objects::Objects;
use crate::adapters::git::{read_common, version};
use crate::sys::error::fact;

/// Merges trees. Its folder is made for the first merge, and removed when it is dropped.
pub struct Sandbox<'a> {
    objects: &'a Objects,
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
    /// Nothing is written yet.
    pub fn new(objects: &'a Objects) -> Self {
        Self { objects, folder: OnceLock::new() }
    }

    /// Merges the change from the tree `base` to the tree `theirs` into the tree `ours`.
    pub fn merge(&self, base: ObjectId, ours: ObjectId, theirs: ObjectId) -> Result<Merge> {
        let create = || self.create(base.kind()).context("cannot set up a trial merge");
        let folder = self.folder.get_or_init(|| fact(create())).as_ref();
        let folder = folder.map_err(|unknown| anyhow!(unknown.0.clone()))?.path();
        // Before 2.40 git takes no `--merge-base`, so the trees get commits that imply it.
        let store = loose::Store::at(folder.join("objects"), base.kind());
        let commit = |tree: ObjectId, parent: &str| {
            let people = "author - <-> 1 +0000\ncommitter - <-> 1 +0000";
            store.write_buf(Kind::Commit, format!("tree {tree}\n{parent}{people}\n\n").as_bytes())
        };
        let parent = format!("parent {}\n", commit(base, "")?);
        let output = read_common(folder)
            .without_env(&["GIT_CONFIG_COUNT", "GIT_ATTR_SOURCE"])
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ATTR_NOSYSTEM", "1")
            .args(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"])
            .args([commit(ours, &parent)?, commit(theirs, &parent)?].map(|id| id.to_string()))
            .output()?;
        let mut fields = crate::adapters::git::status::records(&output.stdout);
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

    fn create(&self, hash: gix_hash::Kind) -> Result<TempDir> {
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
