//! The grant, as Codex takes it. Its rules let plain commands out of its sandbox. Any other form, such
//! as one with a pipe or a heredoc, runs inside, so git and the mesh must be able to write there too.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reconcilers::facts::agent_state::Refusal;
use reconcilers::manifest::HookHost;
use reconcilers::plan::grant::{Grant, Role};
use serde_json::json;
use toml_edit::{DocumentMut, InlineTable, Item, Value};

use crate::adapters::git;
use crate::adapters::hosts::words::Words;
use crate::adapters::hosts::{self, Permissions, settings};
use crate::adapters::site::Site;
use crate::sys::files::{Durability, exists, write_atomic};

/// What its agents are told beside their role.
pub const ADVICE: &str = "\n- Write `rm -r`, not `rm -rf` or `rm -f`, which your host refuses. If git or \
    hiveform cannot write or connect, run it as a plain command, with no pipe, redirection or heredoc.";

/// The plain commands that it refuses with a reason, unless the policy names them.
const FORBIDDEN: [(&str, &str, &str); 3] = [
    ("git", "push", "hiveform lands finished work by itself"),
    ("git", "stash", "all worktrees share the stash"),
    ("rm", "-f -rf -fr -Rf", "write `rm -r` without `-f`"),
];

/// What a command prints when the sandbox is in its way.
const OBSTRUCTIONS: [&str; 10] = [
    "Read-only file system",
    "Operation not permitted",
    "Device or resource busy",
    "EROFS",
    "EPERM",
    "EAI_AGAIN",
    "ENOTFOUND",
    "Could not resolve host",
    "Temporary failure in name resolution",
    "Network is unreachable",
];

/// Writes the rules, and adds the options that the user has not set.
pub fn grant(site: &Site, permissions: &Permissions, words: &mut Words) -> Result<()> {
    write_rules(&permissions.worktree, &permissions.grant)?;
    let skips = "--dangerously-bypass-approvals-and-sandbox";
    let sets = |words: &Words, key: &str| words.0.iter().any(|word| word.starts_with(key));
    let has_own_sandbox = words.has(&["-s", "--sandbox", "-p", "--profile", skips])
        || sets(words, "sandbox_mode")
        || sets(words, "default_permissions");
    if !has_own_sandbox {
        let profile = format!("permissions.hiveform={}", profile(site, permissions)?);
        words.add(&["-c", "default_permissions=\"hiveform\"", "-c", &profile]);
    }
    let has_own_policy = words.has(&["-a", "--ask-for-approval", "--approve-for-me", skips])
        || sets(words, "approval_policy");
    if permissions.grant.refuses_the_rest && !has_own_policy {
        words.add(&["-c", "approval_policy=\"never\""]);
    }
    Ok(())
}

/// Codex reads them for this worktree alone. git ignores both files.
fn write_rules(worktree: &Path, grant: &Grant) -> Result<()> {
    let folder = worktree.join(".codex/rules");
    if !exists(&folder.join(".gitignore"))? {
        write_atomic(
            &folder.join(".gitignore"),
            "/.gitignore\n/hiveform.rules\n",
            Durability::Unsynced,
        )?;
    }
    let mut rules = String::new();
    for allowed in grant.commands() {
        rules += &format!("prefix_rule(pattern={}, decision=\"allow\")\n", json!(allowed.words));
    }
    for (program, seconds, reason) in FORBIDDEN {
        let seconds = Vec::from_iter(seconds.split(' '));
        let is_named = grant.named.iter().any(|it| {
            it.words[0] == program && it.words.get(1).is_none_or(|word| seconds.contains(&&**word))
        });
        if !is_named {
            let pattern = json!([program, seconds]);
            let reason = json!(reason);
            rules += &format!(
                "prefix_rule(pattern={pattern}, decision=\"forbidden\", justification={reason})\n"
            );
        }
    }
    write_atomic(&folder.join("hiveform.rules"), rules, Durability::Unsynced)
}

/// The user's own sandbox, with room for commits and for mail. git's settings and hooks, the stash
/// and the other worktrees stay read-only. A reviewer gets no such room.
fn profile(site: &Site, Permissions { worktree, grant, .. }: &Permissions) -> Result<InlineTable> {
    let config = settings::codex_config(&hosts::folder(&site.home, HookHost::Codex))?;
    let common = &site.project.common_dir;
    let admin = git::admin::of_checkout(common, worktree)?;
    let mut access = InlineTable::new();
    let mut set = |paths: Vec<PathBuf>, mode: &str| {
        // Codex would leave a placeholder at a path that is not there.
        for path in paths.iter().filter(|path| path.exists()) {
            access.insert(path.to_string_lossy(), mode.into());
        }
    };
    let in_common = |names: &str| Vec::from_iter(names.split(' ').map(|name| common.join(name)));
    if grant.role == Role::Author {
        set(
            in_common("HEAD config config.worktree hooks index info modules refs worktrees"),
            "read",
        );
        set(in_common("refs/heads refs/remotes"), "write");
        set(vec![common.clone(), admin.clone(), site.store.root().to_owned()], "write");
        set(vec![admin.join("config.worktree")], "read");
    }

    // A profile replaces the older settings, so they are carried over.
    let older = |key: &str| older_setting(&config, key);
    let roots = older("writable_roots").and_then(Item::as_array).into_iter().flatten();
    set(roots.filter_map(|root| Some(root.as_str()?.into())).collect(), "write");
    for (key, place) in [("exclude_slash_tmp", ":slash_tmp"), ("exclude_tmpdir_env_var", ":tmpdir")]
    {
        if older(key).and_then(Item::as_bool) == Some(true) {
            access.insert(place, "read".into());
        }
    }
    let base =
        config.get("default_permissions").and_then(Item::as_str).filter(|it| !it.starts_with(':'));
    let mut profile = InlineTable::new();
    profile.insert("extends", base.unwrap_or(":workspace").into());
    profile.insert("filesystem", access.into());
    if older("network_access").and_then(Item::as_bool) == Some(true) {
        profile.insert("network", Value::from_iter([("enabled", true)]));
    }
    Ok(profile)
}

fn older_setting<'a>(config: &'a DocumentMut, key: &str) -> Option<&'a Item> {
    config.get("sandbox_workspace_write")?.get(key)
}

/// The refusal of a command that Codex would not start.
pub fn rejection(script: &str, output: &str, permissions: &Permissions) -> Option<Refusal> {
    let (_, reason) = output.strip_prefix("exec_command failed")?.split_once(" rejected: ")?;
    let by_grant = permissions.may_run(script, &permissions.worktree).err();
    Some(by_grant.unwrap_or_else(|| {
        let removes = permissions.programs(script, &permissions.worktree).contains(&"rm".into());
        let reason = reason.trim_end_matches(['\\', '"', ')', ' ', '}']);
        Refusal { allow: removes.then(|| "rm *".into()), ..Refusal::new(script, reason) }
    }))
}

/// The refusal of a command that ran in the sandbox, and could not do there what no grant covers.
pub fn obstruction(
    script: &str,
    cwd: &Path,
    printed: &str,
    permissions: &Permissions,
) -> Option<Refusal> {
    let refusal = permissions.may_run(script, cwd).err()?;
    let is_futile = refusal.is_of("git push") || refusal.is_of("git stash");
    (is_futile || OBSTRUCTIONS.iter().any(|mark| printed.contains(mark))).then_some(refusal)
}
