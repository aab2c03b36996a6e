//! What `init` proposes, from the repository's files and the machine's programs.

use std::path::Path;

use anyhow::Result;
use reconcilers::manifest::policy::Policy;
use reconcilers::manifest::{Argv, LaunchMethod, Way};
use toml_edit::DocumentMut;

use crate::adapters::git;
use crate::sys::files::read_text;
use crate::sys::programs;

/// A file at the top of the repository, the command that installs what it needs, and its tests. The
/// first that is there counts.
const ECOSYSTEMS: [(&str, Option<&str>, &[&str]); 14] = [
    ("pnpm-lock.yaml", Some("pnpm install --frozen-lockfile"), &["pnpm", "test"]),
    ("yarn.lock", Some("yarn install --frozen-lockfile"), &["yarn", "test"]),
    ("bun.lock", Some("bun install --frozen-lockfile"), &["bun", "run", "test"]),
    ("package-lock.json", Some("npm ci"), &["npm", "test"]),
    ("package.json", Some("npm install --no-package-lock"), &["npm", "test"]),
    ("Cargo.toml", None, &["cargo", "test"]),
    ("go.mod", None, &["go", "test", "./..."]),
    ("uv.lock", Some("uv sync"), &["uv", "run", "pytest"]),
    ("poetry.lock", Some("poetry install"), &["poetry", "run", "pytest"]),
    ("pdm.lock", Some("pdm install"), &["pdm", "run", "pytest"]),
    ("Pipfile.lock", Some("pipenv sync --dev"), &["pipenv", "run", "pytest"]),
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
    let python = found.is_none().then(|| plain_python(primary)).flatten();
    let pythons = python.as_ref().and_then(|it| it.tests);
    let tests = make.or(found.filter(|_| has_tests).map(|it| it.2)).or(pythons);
    if let Some(gate) = policy
        .gates
        .required
        .iter()
        .find(|it| it.as_str() == "tests_passed")
        .filter(|_| policy.gates.checks.is_empty())
    {
        policy.gates.checks.extend(tests.and_then(|words| Some((gate.clone(), Argv::of(words)?))));
    }
    let install = found.and_then(|it| it.1).or(python.as_ref().map(|it| &*it.install));
    policy.setup.run = policy.setup.run.or(install.map(Into::into));
    if policy.project.disposable.is_empty() {
        let caches = [
            ("node_modules", is_node),
            ("target", primary.join("Cargo.toml").exists()),
            (".venv", python.is_some() || primary.join("uv.lock").exists()),
        ];
        policy.project.disposable =
            caches.iter().filter(|it| it.1).filter_map(|it| it.0.parse().ok()).collect();
    }
    if policy.setup.include.is_empty() {
        policy.setup.include =
            git::ignored::env_files(primary)?.iter().filter_map(|file| file.parse().ok()).collect();
    }
    let is_installed = |program: &str| programs::find(program, None).is_some();
    if let Some(host) = crate::adapters::hosts::names()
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

/// How to set up and test a Python project that has no lock file.
struct Python {
    install: String,
    tests: Option<&'static [&'static str]>,
}

fn plain_python(primary: &Path) -> Option<Python> {
    let has = |name: &&str| primary.join(name).exists();
    let text = |name: &str| read_text(&primary.join(name)).ok().flatten().unwrap_or_default();
    let pyproject = text("pyproject.toml").parse::<DocumentMut>().unwrap_or_default();
    let mut wanted = Vec::new();
    if pyproject.contains_key("project")
        || pyproject.contains_key("build-system")
        || has(&"setup.py")
    {
        let extras = pyproject.get("project").and_then(|it| it.get("optional-dependencies"));
        let is_extra = |name: &&str| extras.is_some_and(|extras| extras.get(*name).is_some());
        wanted.push(match ["test", "tests", "testing", "dev"].into_iter().find(is_extra) {
            Some(extra) => format!("-e '.[{extra}]'"),
            None => "-e .".into(),
        });
    }
    let lists = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt"];
    wanted.extend(lists.into_iter().filter(has).map(|list| format!("-r {list}")));
    if wanted.is_empty() && !["pyproject.toml", "tox.ini", "pytest.ini"].iter().any(has) {
        return None;
    }
    let tests: Option<&[&str]> = if text("tox.ini").contains("[testenv") {
        wanted.push("tox".into());
        Some(&[".venv/bin/tox", "-e", "py"])
    } else if ["tests", "test", "pytest.ini", "conftest.py"].iter().any(has) {
        wanted.push("pytest".into());
        Some(&[".venv/bin/python", "-m", "pytest"])
    } else {
        None
    };
    // Before Python 3.13, a virtual environment does not hide itself from git.
    let venv = "python3 -m venv .venv && echo '*' > .venv/.gitignore";
    let install = format!("{venv} && .venv/bin/pip install {}", wanted.join(" "));
    (!wanted.is_empty()).then_some(Python { install, tests })
}
