//! The real anti-hall, where `ANTI_HALL` names its checkout.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Rig, installed};

impl Rig {
    pub fn anti_hall(&self, folder: &Path, args: &[&str]) -> Option<Command> {
        let mut node = self.anti_hall_script(folder, "scripts/devswarm.js")?;
        node.args(args);
        Some(node)
    }

    pub(super) fn anti_hall_script(&self, folder: &Path, script: &str) -> Option<Command> {
        let checkout = PathBuf::from(env::var_os("ANTI_HALL")?);
        let mut node = self.command(installed("node").expect("anti-hall needs Node"), folder);
        node.arg(checkout.join("plugins/anti-hall").join(script));
        // Without this it installs real scheduler units.
        node.env("ANTIHALL_INGEST_DRY_RUN", "1");
        Some(node)
    }
}
