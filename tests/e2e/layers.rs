//! The layers of `docs/architecture.md`: a module uses only those above it in its crate's table.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use walkdir::WalkDir;

use crate::rig::read;

/// The modules in the first column of the table that is headed by `folder`, in their order.
fn layers(page: &str, folder: &str) -> Vec<String> {
    let table = page.lines().skip_while(|line| !line.starts_with(&format!("| In `{folder}`")));
    let cells = table.skip(2).map_while(|row| row.split('|').nth(1));
    let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    names.map(|name| name.trim_end_matches('/').to_owned()).collect()
}

/// The first word of each path that starts at the crate's root, `depth` modules above this code.
fn used(code: &str, depth: usize) -> BTreeSet<&str> {
    let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let roots = ["crate::".to_owned(), format!(" {}", "super::".repeat(depth))];
    let paths = roots.iter().flat_map(|root| code.split(root.as_str()).skip(1));
    let words = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(group) => Vec::from_iter(group.split(';').next().unwrap().split(',')),
        None => vec![path],
    });
    words
        .filter_map(|it| it.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next())
        .collect()
}

#[test]
fn no_module_uses_one_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = read(&root.join("docs/architecture.md"));
    let mut wrong = Vec::new();
    for folder in ["reconcilers/src", "src"] {
        let layers = layers(&page, folder);
        let files = WalkDir::new(root.join(folder)).into_iter().map(|it| it.unwrap().into_path());
        for file in files.filter(|it| it.extension() == Some(OsStr::new("rs"))) {
            let inner = file.strip_prefix(root.join(folder)).unwrap().with_extension("");
            let names = inner.iter().map(|it| it.to_str().unwrap());
            let modules = Vec::from_iter(names.filter(|it| !["mod", "lib", "main"].contains(it)));
            let Some(own) = modules.first() else { continue };
            let place = layers.iter().position(|it| it == own);
            let below = &layers[place.unwrap_or_else(|| panic!("`{own}` is in no table")) + 1..];
            let code = read(&file);
            let used = used(&code, modules.len());
            let below = below.iter().filter(|it| used.contains(it.as_str()));
            wrong.extend(below.map(|it| format!("{} uses `{it}`", file.display())));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn a_use_is_seen_in_each_of_its_forms() {
    let code = "use crate::a::B;\nuse crate::{c, d::E};\nuse super::super::f;\nuse super::g;";
    assert_eq!(Vec::from_iter(used(code, 2)), ["a", "c", "d", "f"]);
}
