//! `after` and `on`: which tasks each workspace waits for.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexSet;
use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};

use super::Manifest;
use super::desired::FindUnknown;
use super::diagnostic::{MOST_ERRORS, Problem, nearest};
use crate::names::{Branch, BranchPattern};

/// Patterns can make every workspace wait for every other.
const MOST_WAITS: usize = 250_000;

/// The branches that each workspace waits for, in the manifest's order. A pattern stands for the
/// other declared workspaces that it matches.
pub(super) fn resolve(
    manifest: &Manifest,
    find_unknown: FindUnknown,
    problems: &mut Vec<Problem>,
) -> Vec<Vec<Branch>> {
    let mut matches = HashMap::new();
    let mut lists = vec![Vec::new(); manifest.workspaces.len()];
    let mut waits = 0;
    for ((branch, keys), list) in manifest.workspaces.iter().zip(&mut lists) {
        let mut targets = IndexSet::new();
        for pattern in keys.after.iter().chain(&manifest.defaults.after).take(1).flatten() {
            let found = matches.entry(pattern).or_insert_with(|| targets_of(manifest, pattern));
            // What `[defaults]` makes the others wait for does not inherit that wait.
            if keys.after.is_some() || !found.contains(branch) {
                let is_name = pattern.as_branch().is_some();
                targets.extend(found.iter().filter(|it| is_name || *it != branch).cloned());
            }
        }
        waits += targets.len();
        if waits > MOST_WAITS {
            let message = format!("`after` is over the limit of {MOST_WAITS} waits in all");
            let at = ["workspaces", branch.as_str(), "after"];
            problems.push(Problem::new(&at, message, "use narrower patterns"));
            break;
        }
        list.extend(targets);
    }
    unknown_targets(manifest, find_unknown, problems);
    cycles(manifest, &lists, problems);
    lists
}

/// The workspace that `branch` is stacked on. The one that `[defaults]` names does not inherit that.
pub(super) fn parent<'a>(manifest: &'a Manifest, branch: &Branch) -> Option<&'a Branch> {
    let inherited = manifest.defaults.on.as_ref().filter(|it| *it != branch);
    manifest.workspaces[branch].on.as_ref().or(inherited)
}

fn targets_of(manifest: &Manifest, pattern: &BranchPattern) -> Vec<Branch> {
    match pattern.as_branch() {
        Some(branch) => vec![branch],
        None => pattern.select(manifest.workspaces.keys()).into_iter().cloned().collect(),
    }
}

/// A name that is neither declared nor on record is a typing mistake.
fn unknown_targets(manifest: &Manifest, find_unknown: FindUnknown, problems: &mut Vec<Problem>) {
    let own = manifest.workspaces.iter().map(|(name, keys)| (Some(name), keys));
    let mut tables = BTreeMap::<_, Vec<_>>::new();
    for (name, keys) in own.chain([(None, &manifest.defaults)]) {
        let after = keys.after.iter().flatten().map(|it| ("after", it.clone()));
        for (key, target) in after.chain(keys.on.iter().map(|it| ("on", it.into()))) {
            tables.entry(target).or_default().push((name, key));
        }
    }
    let declared = &manifest.workspaces;
    let is_declared = |pattern: &BranchPattern| match pattern.as_branch() {
        Some(branch) => declared.contains_key(&branch),
        None => !pattern.select(declared.keys()).is_empty(),
    };
    let undeclared = Vec::from_iter(tables.keys().filter(|it| !is_declared(it)).cloned());
    if undeclared.is_empty() {
        return;
    }
    for target in find_unknown(undeclared).iter().take(MOST_ERRORS) {
        let help = match nearest(target.as_str(), declared.keys().map(Branch::as_str)) {
            Some(near) => format!("did you mean `{near}`?"),
            None if target.as_branch().is_none() => {
                "correct it, or take it out of this list".into()
            }
            None => format!("declare it as [workspaces.\"{target}\"], or take it out"),
        };
        let message = match target.as_branch() {
            Some(_) => format!("`{target}` is not a declared workspace"),
            None => format!("`{target}` matches no workspace"),
        };
        for (name, key) in tables[target].iter().take(MOST_ERRORS) {
            let table = name.map_or(vec!["defaults"], |name| vec!["workspaces", name.as_str()]);
            let at = [&table[..], &[key, target.as_str()]].concat();
            problems.push(Problem::new(&at, &message, &help));
        }
    }
}

fn cycles(manifest: &Manifest, lists: &[Vec<Branch>], problems: &mut Vec<Problem>) {
    let mut graph = DiGraph::<&Branch, ()>::new();
    manifest.workspaces.keys().for_each(|branch| _ = graph.add_node(branch));
    for (index, (branch, list)) in manifest.workspaces.keys().zip(lists).enumerate() {
        let targets = list.iter().chain(parent(manifest, branch));
        for target in targets.filter_map(|target| manifest.workspaces.get_index_of(target)) {
            graph.add_edge(NodeIndex::new(index), NodeIndex::new(target), ());
        }
    }
    for component in kosaraju_scc(&graph) {
        let members: BTreeSet<_> = component.into_iter().collect();
        let Some(&start) = members.first() else { continue };
        let Some(next) = graph.neighbors(start).find(|next| members.contains(next)) else {
            continue;
        };
        let Some((_, way_back)) = astar(&graph, next, |node| node == start, |_| 1, |_| 0) else {
            continue;
        };
        let path: Vec<_> =
            [start].iter().chain(&way_back).map(|node| graph[*node].as_str()).collect();
        let key = if parent(manifest, graph[start]) == Some(graph[next]) { "on" } else { "after" };
        problems.push(Problem::new(
            &["workspaces", path[0], key, path[1]],
            format!("`{key}` forms a cycle: {}", path.join(" -> ")),
            format!("none of them could ever be created; take one out of `{key}`"),
        ));
    }
}
