//! The real Claude Code and Codex, sealed in: loopback alone, a scratch home and a dummy key.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use serde_json::json;

use super::Crew;
use super::model::{Model, Step};
use crate::rig::{Rig, skip, write};

/// The folder into which `.ci/run` has installed both. No other copy is ever run.
const HOSTS: &str = "HIVEFORM_TEST_HOSTS";
const SEALED: &str = "HIVEFORM_TEST_IS_SEALED";

/// Runs the calling test again in namespaces of its own. Only there does it give the hosts' folder.
pub fn sealed_in() -> Option<PathBuf> {
    let Some(hosts) = env::var_os(HOSTS) else {
        skip("the real Claude Code and Codex run only under .ci/run");
        return None;
    };
    if env::var_os(SEALED).is_some() {
        return Some(hosts.into());
    }
    let mut again = Command::new("unshare");
    again.args([
        "--net",
        "--pid",
        "--mount-proc",
        "--kill-child",
        "setsid",
        "sh",
        "-c",
        "ip link set lo up && timeout 300 \"$@\"; exit",
        "sh",
    ]);
    again.arg(env::current_exe().unwrap()).args([
        "--exact",
        thread::current().name().unwrap(),
        "--include-ignored",
    ]);
    let ran = again.env(SEALED, "1").output().unwrap();
    assert!(
        ran.status.success(),
        "{}{}",
        String::from_utf8_lossy(&ran.stdout),
        String::from_utf8_lossy(&ran.stderr)
    );
    None
}

/// The home of somebody who has used both hosts, and trusts the repository.
pub fn crew(hosts: &Path, model: &Model) -> Crew {
    let crew = Crew(Rig::new());
    std::fs::create_dir(crew.root.join("bin")).unwrap();
    for host in ["claude", "codex"] {
        std::os::unix::fs::symlink(hosts.join(host), crew.root.join("bin").join(host)).unwrap();
    }
    let (url, repo) = (model.url(), crew.repo.display().to_string());
    let projects = json!({&repo: {"hasTrustDialogAccepted": true}});
    let claude = json!({"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["dummy"]}, "projects": projects});
    write(&crew.home.join(".claude.json"), &claude.to_string());
    let quiet = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1\nDISABLE_AUTOUPDATER=1\nCLAUDE_CODE_MAX_RETRIES=0\nSHELL=/bin/bash";
    write(
        &crew.home.join("hosts.env"),
        &format!("ANTHROPIC_BASE_URL={url}\nANTHROPIC_API_KEY=dummy\n{quiet}\n"),
    );
    let codex = format!(
        "model = 'scripted'\nmodel_provider = 'scripted'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\n\
         sandbox_workspace_write.exclude_slash_tmp = true\nprojects.'{repo}'.trust_level = 'trusted'\n\
         model_providers.scripted = {{ name = 'scripted', base_url = '{url}/v1', wire_api = 'responses' }}\n"
    );
    write(&crew.home.join(".codex/config.toml"), &codex);
    // Codex runs commands in a login shell, whose /etc/profile may reset PATH.
    write(
        &crew.home.join(".profile"),
        &format!("PATH='{}'\n", crew.script(&crew.root, "echo \"$PATH\"")),
    );
    crew
}

pub fn run(commands: &[&str]) -> Vec<Step> {
    commands.iter().map(|command| Step::Run(command.to_string())).collect()
}

/// Writes `text` to a file, commits and reports.
pub fn finish(file: &str, text: &str) -> Vec<Step> {
    run(&[&format!("echo {text} > {file}"), "git add -A", "git commit -qm Work", "hiveform done"])
}
