//! The top-level modules of each crate import each other in no cycle.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use walkdir::WalkDir;

use crate::rig::read;

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Each source file, with the name of its top-level module.
fn files(source: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    let paths = WalkDir::new(source).into_iter().map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension() == Some("rs".as_ref())).map(move |path| {
        let top = path.strip_prefix(source).unwrap().iter().next().unwrap();
        (top.to_str().unwrap().trim_end_matches(".rs").to_owned(), path)
    })
}

fn modules(source: &Path) -> Vec<String> {
    let names = BTreeSet::from_iter(files(source).map(|(top, _)| top));
    names.into_iter().filter(|name| !["main", "lib", "build"].contains(&name.as_str())).collect()
}

/// The first word of each path after `crate::`, as in `a::b` or `{a, b::{c, d}}`.
fn first_words(paths: &str) -> Vec<&str> {
    let word = |at: usize| {
        paths[at..].trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next()
    };
    let (mut words, mut depth) = (Vec::from_iter(word(0)), 0);
    for (at, c) in paths.char_indices() {
        depth += i32::from(c == '{') - i32::from(c == '}');
        match (depth, c) {
            (0, _) => break,
            (1, '{' | ',') => words.extend(word(at + 1)),
            _ => {}
        }
    }
    words
}

/// Pairs of places in `modules`: one that imports, and the one that it imports.
fn imports(source: &Path, modules: &[String]) -> BTreeSet<(usize, usize)> {
    let place = |name: &str| modules.iter().position(|module| module == name);
    let mut imports = BTreeSet::new();
    for (top, file) in files(source) {
        let Some(from) = place(&top) else { continue };
        let text = read(&file);
        let named = text.split("crate::").skip(1).flat_map(first_words).filter_map(place);
        imports.extend(named.filter(|to| *to != from).map(|to| (from, to)));
    }
    assert!(imports.len() >= modules.len());
    imports
}

#[test]
fn the_reconcilers_have_no_cycle() {
    let source = in_repository("reconcilers/src");
    let modules = modules(&source);
    let graph = DiGraph::<(), (), usize>::from_edges(imports(&source, &modules));
    for cycle in tarjan_scc(&graph) {
        let names = Vec::from_iter(cycle.iter().map(|node| &modules[node.index()]));
        assert_eq!(names.len(), 1, "{names:?} import each other");
    }
}

#[test]
fn a_module_of_src_imports_only_from_the_rows_above_it_in_the_code_map() {
    let (source, page) = (in_repository("src"), read(&in_repository("docs/architecture.md")));
    let table = page.split_once("| In `src` |").unwrap().1.lines().skip(1);
    let cells = Vec::from_iter(table.map_while(|row| row.split('|').nth(2)));
    let modules = modules(&source);
    let row = |module: &String| {
        let row =
            cells.iter().position(|cell| cell.replace('/', "").contains(&format!("`{module}`")));
        row.unwrap_or_else(|| panic!("the code map lacks {module}"))
    };
    let rows = Vec::from_iter(modules.iter().map(row));
    for (from, to) in imports(&source, &modules) {
        assert!(rows[from] > rows[to], "{} imports {}", modules[from], modules[to]);
    }
}
