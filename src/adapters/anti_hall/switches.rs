//! The variables and files by which a person switches anti-hall's hooks. hiveform's obey them too.

use std::env;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::manifest::Rule;

use super::settings::Settings;
use crate::adapters::project::Project;
use crate::adapters::settings_file;
use crate::sys::env::variable;
use crate::sys::files::exists;

/// anti-hall's folder, in the home and in a repository.
pub const FOLDER: &str = ".anti-hall";

pub fn hooks_are_off() -> bool {
    is_on("DISABLE_ANTIHALL_DEVSWARM")
}

pub fn subagents_may_use_mailbox() -> bool {
    is_on("ANTIHALL_ALLOW_SUBAGENT_MAILBOX")
}

/// Whether this session belongs to the DevSwarm app, or is to be treated so.
pub fn is_in_app(home: &Path) -> bool {
    let mode = Settings::load(&home.join(FOLDER).join("settings.json")).supervisor_mode;
    mode.unwrap_or_else(|| variable("DEVSWARM_REPO_ID").is_some())
}

/// The variable, if any, by which anti-hall says that no person started this command.
pub fn automation_sign() -> Option<&'static str> {
    let automation = "ANTIHALL_DEVSWARM_AUTOMATION";
    let caller = "ANTIHALL_CALLER";
    let is_called = env::var_os(caller).is_some_and(|it| !it.is_empty() && it != "interactive");
    is_on(automation).then_some(automation).or(is_called.then_some(caller))
}

/// All worktrees share one stash, so the Primary's marker protects its children's too.
pub fn protects_stashes(folder: &Path) -> Result<bool> {
    if is_on("ANTIHALL_STASH_GUARD") {
        return Ok(true);
    }
    let Ok(project) = Project::containing(folder) else { return Ok(false) };
    let is_marked = |top: &Path| exists(&top.join(FOLDER).join("protected-stashes"));
    Ok(is_marked(&project.top)? || is_marked(project.common_dir.parent().unwrap_or(&project.top))?)
}

/// `skip.json` maps a name to the time at which its skip ends. A damaged file skips nothing.
pub fn is_skipped(home: &Path, rule: Rule) -> bool {
    let names: &[&str] = match rule {
        Rule::NativeRead | Rule::RawRead => &["devswarm-read-guard"],
        Rule::NativeSend => &["devswarm-send-guard", "all"],
        Rule::PeerMessage => &["devswarm-comms-guard", "all"],
        Rule::SubagentMailbox => &["devswarm-subagent-mailbox-guard", "all"],
        Rule::GitStash => &["git-stash-guard"],
        Rule::ParentGate => &["devswarm-parent-gate", "all"],
        Rule::ChildGate => &["devswarm-child-gate", "all"],
        _ => return false,
    };
    let skips = settings_file::read(&home.join(FOLDER).join("skip.json")).unwrap_or_default();
    let now = Timestamp::now().as_millisecond() as f64;
    names.iter().any(|name| skips[name].as_f64().is_some_and(|end| end > now))
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| value.trim() == "1")
}
