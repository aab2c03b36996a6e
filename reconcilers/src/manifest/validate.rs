//! What must hold between the manifest's entries.

use std::collections::{BTreeSet, HashMap};

use super::agents::LaunchWith;
use super::diagnostic::{MOST_ERRORS, Problem, nearest};
use super::{Argv, LandWith, Manifest, WorkspaceKeys};
use crate::names::{Branch, GateName, RefSpace};

pub(super) fn problems(manifest: &Manifest) -> Vec<Problem> {
    let mut problems = Vec::new();
    clashes(manifest, &mut problems);
    renames(manifest, &mut problems);
    gates(manifest, &mut problems);
    commands(manifest, &mut problems);
    problems.extend(manifest.units.iter().flat_map(|units| units.problems()));
    if let Some(base) = &manifest.project.base {
        problems.extend(child_as_source(manifest, base, &["project", "base"]));
    }
    workspace_keys(manifest, &manifest.defaults, &["defaults"], &mut problems);
    for (branch, keys) in &manifest.workspaces {
        workspace_keys(manifest, keys, &["workspaces", branch.as_str()], &mut problems);
    }
    problems
}

/// How many more problems would be shown. Callers stop there, since each suggestion costs a pass
/// over all names.
fn room(problems: &[Problem]) -> usize {
    MOST_ERRORS.saturating_sub(problems.len())
}

fn clashes(manifest: &Manifest, problems: &mut Vec<Problem>) {
    let mut refs = RefSpace::default();
    let mut folders = HashMap::new();
    for branch in manifest.workspaces.keys() {
        let same_folder = folders.insert(branch.flat_name().to_lowercase(), branch);
        let folder_clash = || {
            Some(format!(
                "`{branch}` and `{}` would share the folder `{}`",
                same_folder?,
                branch.flat_name()
            ))
        };
        if let Some(message) = refs.clash(branch).or_else(folder_clash) {
            problems.push(Problem::new(
                &["workspaces", branch.as_str()],
                message,
                "rename one of them",
            ));
        }
        refs.insert(branch);
    }
}

fn workspace_keys(
    manifest: &Manifest,
    keys: &WorkspaceKeys,
    table: &[&str],
    problems: &mut Vec<Problem>,
) {
    let at = |rest: &[&'static str]| [table, rest].concat();
    if let Some(source) = &keys.source {
        problems.extend(child_as_source(manifest, source, &at(&["source"])));
    }
    if keys.prompt.is_some() && keys.prompt_file.is_some() {
        problems.push(Problem::new(
            &at(&["prompt_file"]),
            "both `prompt` and `prompt_file` are set",
            "keep one",
        ));
    }
}

fn renames(manifest: &Manifest, problems: &mut Vec<Problem>) {
    let own_keys = [
        ("renamed_from", manifest.defaults.renamed_from.is_some()),
        ("for_each", manifest.defaults.for_each.is_some()),
        ("merged_as", manifest.defaults.merged_as.is_some()),
    ];
    for (key, _) in own_keys.iter().filter(|(_, is_set)| *is_set) {
        let message = format!("`{key}` cannot be a default");
        problems.push(Problem::new(&["defaults", key], message, "put it in one workspace's table"));
    }
    let mut taken = BTreeSet::new();
    for (branch, keys) in &manifest.workspaces {
        let Some(old) = &keys.renamed_from else { continue };
        if manifest.workspaces.contains_key(old) || !taken.insert(old) {
            let at = ["workspaces", branch.as_str(), "renamed_from"];
            problems.push(Problem::new(
                &at,
                format!("`{old}` is claimed by two tables"),
                "keep one of them",
            ));
        }
    }
}

fn child_as_source(manifest: &Manifest, source: &Branch, keys: &[&str]) -> Option<Problem> {
    manifest.workspaces.contains_key(source).then(|| {
        let message = format!("`{source}` is a workspace, and nothing is created from a child");
        Problem::new(
            keys,
            message,
            format!("to start from its work once that is done, write `on = \"{source}\"`; or once it is merged, `after = [\"{source}\"]`"),
        )
    })
}

fn gates(manifest: &Manifest, problems: &mut Vec<Problem>) {
    let own_lists = manifest
        .workspaces
        .values()
        .chain([&manifest.defaults])
        .filter_map(|keys| keys.gates.clone());
    let required: BTreeSet<_> = own_lists.chain([manifest.required_gates()]).flatten().collect();
    for gate in manifest.manual_gates() {
        if [GateName::done(), GateName::merged()].contains(gate)
            || manifest.gates.checks.contains_key(gate)
        {
            let help = "give the review a gate of its own, such as \"review\"";
            problems.push(Problem::new(
                &["gates", "manual", gate.as_str()],
                format!("`{gate}` cannot be set by hand"),
                help,
            ));
        }
    }
    if manifest.gates.reviewer.is_some() && manifest.gates.land.is_none() {
        let message = "a reviewer decides what lands, and hiveform lands nothing here";
        let help = "add `land = \"squash\"` under [gates]";
        problems.push(Problem::new(&["gates", "reviewer"], message, help));
    }
    let manual = manifest.manual_gates();
    for (mut keys, gate, _) in own_checks(manifest) {
        let is_taken = manifest.gates.checks.contains_key(gate) || manual.contains(gate);
        if is_taken || [GateName::done(), GateName::merged()].contains(gate) {
            keys.push(gate.as_str());
            let message = format!("`{gate}` is a gate of the whole project");
            problems.push(Problem::new(&keys, message, "give this task's check another name"));
        }
    }
    for gate in manifest.gates.checks.keys() {
        if room(problems) == 0 {
            return;
        }
        let (message, help) = if *gate == GateName::done() || *gate == GateName::merged() {
            let help = "the agent reports `done`, and git proves `merged`; give the check a gate of its own";
            (format!("`{gate}` cannot have a check"), help.to_owned())
        } else if !required.contains(gate) {
            let near = nearest(gate.as_str(), required.iter().map(GateName::as_str));
            let help = near
                .map_or("add it to `required`".into(), |near| format!("did you mean `{near}`?"));
            (
                format!("no workspace requires the gate `{gate}`, so this check would never run"),
                help,
            )
        } else {
            continue;
        };
        problems.push(Problem::new(&["gates", "checks", gate.as_str()], message, help));
    }
}

/// The checks that tasks have of their own, each with the keys of its table.
fn own_checks(manifest: &Manifest) -> impl Iterator<Item = (Vec<&str>, &GateName, &Argv)> {
    let tables = manifest
        .workspaces
        .iter()
        .map(|(branch, keys)| (vec!["workspaces", branch.as_str(), "checks"], keys));
    let tables = tables.chain([(vec!["defaults", "checks"], &manifest.defaults)]);
    tables.flat_map(|(path, keys)| {
        keys.checks.iter().flatten().map(move |(gate, check)| (path.clone(), gate, check))
    })
}

fn commands(manifest: &Manifest, problems: &mut Vec<Problem>) {
    let checks = manifest
        .gates
        .checks
        .iter()
        .map(|(gate, check)| (vec!["gates", "checks", gate.as_str()], check));
    let own = own_checks(manifest)
        .map(|(keys, gate, check)| ([keys, vec![gate.as_str()]].concat(), check));
    let land = manifest
        .gates
        .land
        .iter()
        .filter_map(LandWith::command)
        .map(|land| (vec!["gates", "land"], land));
    let launch = manifest
        .setup
        .launch
        .iter()
        .filter_map(LaunchWith::command)
        .map(|launch| (vec!["setup", "launch"], launch));
    for (keys, command) in checks.chain(own).chain(land).chain(launch) {
        for typed in command.placeholders() {
            if let Some(near) =
                nearest(typed, Argv::WORKSPACE_PLACEHOLDERS).filter(|near| *near != typed)
            {
                let message = format!("unknown placeholder `{{{typed}}}`");
                problems.push(Problem::new(&keys, message, format!("did you mean `{{{near}}}`?")));
            }
        }
    }
    let supervisor = manifest.units.as_ref().and_then(|units| units.supervisor.as_ref());
    if let Some(notify) = supervisor.and_then(|supervisor| supervisor.notify.as_ref()) {
        let mistyped = |typed: &&str| *typed != "summary" && nearest(typed, ["summary"]).is_some();
        let typo = notify.placeholders().find(mistyped).map(|typed| {
            (format!("unknown placeholder `{{{typed}}}`"), "did you mean `{summary}`?")
        });
        let in_script = notify.expand(&[("summary", " ")]).err().map(|_| {
            let help = "make it a word of its own, or write \"$HIVEFORM_SUMMARY\" in a script";
            ("a shell could act on `{summary}` here".to_owned(), help)
        });
        let at = ["units", "supervisor", "notify"];
        problems.extend(typo.or(in_script).map(|(message, help)| Problem::new(&at, message, help)));
    }
    for (key, script) in [("run", &manifest.setup.run), ("teardown", &manifest.setup.teardown)] {
        let script = script.as_deref().unwrap_or_default().replace("${", "");
        if let Some(name) =
            Argv::WORKSPACE_PLACEHOLDERS.iter().find(|name| script.contains(&format!("{{{name}}}")))
        {
            let message = format!("`{key}` is a shell script, so `{{{name}}}` is not filled in");
            let help = format!("write \"$HIVEFORM_{}\"", name.to_uppercase());
            problems.push(Problem::new(&["setup", key], message, help));
        }
    }
}
