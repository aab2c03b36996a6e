//! Where this project's hooks are installed, so that they are found again when their line goes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::HookFiles;
use reconcilers::manifest::Host;
use serde::{Deserialize, Serialize};

use super::{FORMAT, State, readable};
use crate::sys::files::{Durability, read_json, write_atomic};

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    installed: HookFiles,
}

impl State {
    fn hooks_file(&self) -> PathBuf {
        self.folder.join("hooks.json")
    }

    pub fn hooks(&self) -> Result<HookFiles> {
        let path = self.hooks_file();
        let Some(stored) = read_json::<Stored>(&path)? else { return Ok(HookFiles::new()) };
        readable(&path, stored.format)?;
        Ok(stored.installed)
    }

    pub fn note_hooks(&self, host: Host, file: &Path, is_installed: bool) -> Result<()> {
        let _alone = self.writer.lock().expect("no writer panics");
        let mut installed = self.hooks()?;
        let files = installed.entry(host).or_default();
        _ = if is_installed { files.insert(file.to_owned()) } else { files.remove(file) };
        installed.retain(|_, files| !files.is_empty());
        let text = serde_json::to_string_pretty(&Stored { format: FORMAT, installed })?;
        write_atomic(&self.hooks_file(), text + "\n", Durability::Synced)
    }
}
