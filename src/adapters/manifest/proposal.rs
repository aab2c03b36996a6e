//! What `init` proposes, from the repository's files and the machine's programs.

use std::path::Path;

use anyhow::Result;
use reconcilers::manifest::policy::Policy;
use reconcilers::manifest::{Argv, LaunchMethod, Way};

use crate::adapters::git;
use crate::sys::files::read_text;
use crate::sys::programs;

/// A file at the top of the repository, the command that installs what it needs, and its tests. The
/// first that is there counts.
const ECOSYSTEMS: [(&str, Option<&str>, &[&str]); 12] = [
    ("pnpm-lock.yaml", Some("pnpm install --frozen-lockfile"), &["pnpm", "test"]),
    ("yarn.lock", Some("yarn install --frozen-lockfile"), &["yarn", "test"]),
    ("bun.lock", Some("bun install --frozen-lockfile"), &["bun", "run", "test"]),
    ("package-lock.json", Some("npm ci"), &["npm", "test"]),
    ("package.json", Some("npm install --no-package-lock"), &["npm", "test"]),
    ("Cargo.toml", None, &["cargo", "test"]),
    ("go.mod", None, &["go", "test", "./..."]),
    ("uv.lock", Some("uv sync"), &["uv", "run", "pytest"]),
    ("poetry.lock", Some("poetry install"), &["poetry", "run", "pytest"]),
    ("Gemfile.lock", Some("bundle install"), &["bundle", "exec", "rake", "test"]),
    ("pom.xml", None, &["mvn", "test"]),
    ("gradlew", None, &["./gradlew", "test"]),
];

/// Fills in what `policy` leaves open.
pub fn propose(primary: &Path, policy: &Policy) -> Result<Policy> {
    let mut policy = policy.clone();
    let text = |name: &str| read_text(&primary.join(name)).ok().flatten().unwrap_or_default();
    let found = ECOSYSTEMS.iter().find(|(file, ..)| primary.join(file).exists());
    let is_node =
        found.is_some_and(|(.., tests)| ["pnpm", "yarn", "bun", "npm"].contains(&tests[0]));
    let script = serde_json::from_str::<serde_json::Value>(&text("package.json"))
        .unwrap_or_default()["scripts"]["test"]
        .take();
    let has_tests = !is_node || script.as_str().is_some_and(|it| !it.contains("no test specified"));
    let make = text("Makefile")
        .lines()
        .any(|line| line.starts_with("test:"))
        .then_some(&["make", "test"][..]);
    let tests = make.or(found.filter(|_| has_tests).map(|it| it.2));
    if let Some(gate) = policy
        .gates
        .required
        .iter()
        .find(|it| it.as_str() == "tests_passed")
        .filter(|_| policy.gates.checks.is_empty())
    {
        policy.gates.checks.extend(tests.and_then(|words| Some((gate.clone(), Argv::of(words)?))));
    }
    policy.setup.run = policy.setup.run.or(found.and_then(|it| it.1).map(Into::into));
    if policy.project.disposable.is_empty() {
        let caches = [
            ("node_modules", is_node),
            ("target", primary.join("Cargo.toml").exists()),
            (".venv", primary.join("uv.lock").exists()),
        ];
        policy.project.disposable =
            caches.iter().filter(|it| it.1).filter_map(|it| it.0.parse().ok()).collect();
    }
    if policy.setup.include.is_empty() {
        policy.setup.include =
            git::ignored::env_files(primary)?.iter().filter_map(|file| file.parse().ok()).collect();
    }
    let is_installed = |program: &str| programs::find(program, None).is_some();
    if let Some(host) = ["claude", "codex"]
        .into_iter()
        .find(|it| is_installed(it))
        .filter(|_| policy.setup.launch.is_none())
    {
        policy.agent = policy.agent.or(Argv::of(&[host]));
        policy.setup.launch = Some(Way::Method(if is_installed("tmux") {
            LaunchMethod::Tmux
        } else {
            LaunchMethod::Headless
        }));
    }
    Ok(policy)
}
