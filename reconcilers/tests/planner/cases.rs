//! The cases in `cases/`: a manifest and facts go in, and the plan's outline comes out.

use std::collections::BTreeMap;

use reconcilers::names::Branch;
use reconcilers::plan::Plan;
use reconcilers::text::list;
use serde::Deserialize;

use crate::model::{Model, commit, desire};

/// `"#7"` stands for the commit 7777…, and the worktree of `a` is `/wt/a`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    manifest: String,
    /// The manifest whose policy is recorded. Default: this one. `"none"`: nothing is recorded.
    recorded: Option<String>,
    open: Vec<Branch>,
    /// Open, with unmerged work and the gate `done`.
    done: Vec<Branch>,
    finished: Vec<Branch>,
    archived: Vec<Branch>,
    facts: Model,
    plan: Vec<String>,
    /// Text that some diff, reason, message or hint holds.
    says: String,
}

impl Case {
    fn failure(&self) -> Option<String> {
        let desire = |text: &str| desire(&format!("version = 1\n{text}")).unwrap();
        let mut model = self.facts.clone().with_primary();
        self.open.iter().chain(&self.finished).chain(&self.archived).for_each(|b| model.open(b));
        self.done.iter().for_each(|branch| model.report_done(branch));
        self.finished.iter().for_each(|branch| model.finish(branch));
        self.archived.iter().for_each(|branch| model.archive(branch));
        let recorded = self.recorded.as_ref().unwrap_or(&self.manifest);
        model.policy = (recorded != "none").then(|| model.approve(&desire(recorded))).flatten();
        let plan = model.plan(&desire(&self.manifest));
        let actions = plan.actions.iter().flat_map(|action| [&action.reason, &action.diff]);
        let findings = plan.findings.iter().flat_map(|finding| [&finding.message, &finding.hint]);
        let outline = outline(&plan);
        let said = list(actions.chain(findings));
        (outline != self.plan || !said.contains(&self.says)).then(|| format!("{outline:?}\n{said}"))
    }
}

pub fn outline(plan: &Plan) -> Vec<String> {
    let actions = plan.actions.iter().map(|action| match &action.after[..] {
        [] => action.id().to_string(),
        earlier => format!("{} after {}", action.id(), list(earlier)),
    });
    let findings = plan.findings.iter().map(|f| format!("{} {} {}", f.address, f.kind, f.code));
    actions.chain(findings).map(|line| line.replace("workspace.", "")).collect()
}

fn run<C: for<'a> Deserialize<'a>>(text: &str, failure: impl Fn(&C) -> Option<String>) {
    let text = ('0'..='9').fold(text.to_owned(), |text, digit| {
        text.replace(&format!("\"#{digit}\""), &format!("\"{}\"", commit(digit)))
    });
    let cases: BTreeMap<String, C> =
        toml::from_str(&text).unwrap_or_else(|error| panic!("{error}"));
    let failures =
        cases.iter().filter_map(|(name, case)| Some(format!("[{name}] {}", failure(case)?)));
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}

#[test]
fn creating() {
    run(include_str!("cases/creating.toml"), Case::failure);
}

#[test]
fn finishing() {
    run(include_str!("cases/finishing.toml"), Case::failure);
}

#[test]
fn identity() {
    run(include_str!("cases/identity.toml"), Case::failure);
}

#[test]
fn states() {
    run(include_str!("cases/states.toml"), Case::failure);
}

#[test]
fn setup_and_policy() {
    run(include_str!("cases/setup_and_policy.toml"), Case::failure);
}

#[test]
fn unknown_facts() {
    run(include_str!("cases/unknown_facts.toml"), Case::failure);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mistake {
    manifest: String,
    /// For each error: the text that it points at, and part of its message and help.
    errors: Vec<(String, String)>,
}

#[test]
fn manifest_errors() {
    run(include_str!("cases/manifest_errors.toml"), |Mistake { manifest, errors }| {
        let found = desire(manifest).err().into_iter().flatten().map(|error| {
            (
                &manifest[error.span],
                format!("{}; {}", error.message, error.help.unwrap_or_default()),
            )
        });
        let found: Vec<_> = found.collect();
        let agree = found.iter().zip(errors).all(|(is, to)| is.0 == to.0 && is.1.contains(&to.1));
        (!agree || found.len() != errors.len()).then(|| format!("{found:?}"))
    });
}
