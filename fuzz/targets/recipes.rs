//! The guards read any two versions of a file, and an unchanged recipe needs nothing put back.
#![no_main]

use reconcilers::landing_rules::paths::Paths;
use reconcilers::landing_rules::recipes::{PARTS, affects_checks, with_parts_of};

libfuzzer_sys::fuzz_target!(|both: &str| {
    let (old, new) = both.split_once('\0').unwrap_or((both, ""));
    Paths::new(old.lines()).has(new);
    let [old, new] = [old, new].map(str::as_bytes);
    for path in PARTS.map(|(path, _)| path).into_iter().chain(["tests/a.py", "pom.xml"]) {
        affects_checks(path, Some(old), Some(new));
        assert_eq!(with_parts_of(path, old, old), None, "{path}");
    }
});
