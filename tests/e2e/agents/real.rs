//! The four real hosts, sealed in: loopback alone, a scratch home and a dummy key.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use serde_json::json;

use super::model::{Model, Step};
use super::{ALL_DUTIES, Crew};
use crate::rig::{Rig, skip, write};

/// The folder into which `.ci/hosts` has installed them. No other copy is ever run.
const HOSTS: &str = "HIVEFORM_TEST_HOSTS";
const PROGRAMS: [&str; 5] = ["claude", "codex", "gemini", "opencode", "node"];
const SEALED: &str = "HIVEFORM_TEST_IS_SEALED";

/// Runs the calling test again in namespaces of its own. Only there does it give the hosts' folder.
pub fn sealed_in() -> Option<PathBuf> {
    let is_whole = |folder: &PathBuf| PROGRAMS.iter().all(|name| folder.join(name).exists());
    let Some(hosts) = env::var_os(HOSTS).map(PathBuf::from).filter(is_whole) else {
        skip(&format!("the real hosts run only with {HOSTS}=$(.ci/hosts)"));
        return None;
    };
    if env::var_os(SEALED).is_some() {
        return Some(hosts);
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

/// The home of somebody who has used every host, and trusts the repository.
pub fn crew(hosts: &Path, model: &Model) -> Crew {
    let crew = Crew(Rig::new());
    std::fs::create_dir(crew.root.join("bin")).unwrap();
    for host in PROGRAMS {
        std::os::unix::fs::symlink(hosts.join(host), crew.root.join("bin").join(host)).unwrap();
    }
    let url = model.url();
    let repo = crew.repo.display().to_string();
    let projects = json!({&repo: {"hasTrustDialogAccepted": true}});
    let claude = json!({"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["dummy"]}, "projects": projects});
    write(&crew.home.join(".claude.json"), &claude.to_string());
    let quiet = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1\nDISABLE_AUTOUPDATER=1\nCLAUDE_CODE_MAX_RETRIES=0\nSHELL=/bin/bash";
    let variables = [
        &format!("ANTHROPIC_BASE_URL={url}\nANTHROPIC_API_KEY=dummy"),
        &format!("GOOGLE_GEMINI_BASE_URL={url}\nGEMINI_API_KEY=dummy"),
        "OPENCODE_DISABLE_MODELS_FETCH=1",
        quiet,
    ];
    write(&crew.home.join("hosts.env"), &variables.join("\n"));
    let gemini = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"}});
    write(&crew.home.join(".gemini/settings.json"), &gemini.to_string());
    let provider = json!({
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"},
        "models": {"scripted": {"limit": {"context": 200_000, "output": 8000}}},
    });
    let opencode = json!({"model": "scripted/scripted", "provider": {"scripted": provider}});
    write(&crew.home.join(".config/opencode/opencode.json"), &opencode.to_string());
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

/// Writes `text` to a file, commits and reports, in the forms that models use.
pub fn finish(file: &str, text: &str) -> Vec<Step> {
    run(&[
        &format!("mkdir -p notes && echo {text} > {file}"),
        "git add -A && git commit -m \"$(cat <<'EOF'\nWork\n\nIt's done.\nEOF\n)\" 2>&1 | tail -3",
        "hiveform done 2>&1",
    ])
}

/// A manifest whose check fails on the word `broken` in a `.task` file.
pub fn declare(crew: &Crew, host: &str, launch: &str, more: &str) {
    crew.program("check", "! grep broken ./*.task");
    let gates =
        "gates = { land = 'squash', required = ['done', 'tests'], checks.tests = ['check'] }";
    // An option with a list of values must not swallow what hiveform adds.
    let options = if ["claude", "codex"].contains(&host) { ", '--add-dir', '.'" } else { "" };
    let setup = format!(
        "setup = {{ launch = '{launch}', env_file = '~/hosts.env' }}\ndefaults.agent = ['{host}'{options}]"
    );
    crew.manifest(&format!("{gates}\n{setup}\n{ALL_DUTIES}\n{more}"));
}
