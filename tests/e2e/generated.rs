//! Files that the binary generates and the repository keeps. `UPDATE=1` rewrites them.

use std::path::Path;
use std::{env, fs};

use crate::rig::Rig;

#[track_caller]
fn assert_fresh(file: &str, generated: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if env::var_os("UPDATE").is_some() {
        fs::write(&path, generated).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == generated,
        "{file} is stale; run the tests with UPDATE=1"
    );
}

#[test]
fn schemas_are_fresh() {
    let rig = Rig::new();
    for name in ["manifest", "plan"] {
        assert_fresh(
            &format!("schemas/{name}.json"),
            &rig.hiveform(&["schema", name]).exits(0).stdout,
        );
    }
}
