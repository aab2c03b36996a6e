//! A name reads back from its own text, and as a path it stays inside its folder.
#![no_main]

use std::fmt::{Debug, Display};
use std::path::{Component, PathBuf};
use std::str::FromStr;

use reconcilers::manifest::Interval;
use reconcilers::names::{Branch, BranchPattern, InnerPath, Month, WorkspaceId};
use reconcilers::plan::address::Address;

fn read<T: FromStr + Display + PartialEq + Debug>(text: &str) -> Option<T> {
    let value = text.parse::<T>().ok()?;
    assert_eq!(value.to_string().parse().ok().as_ref(), Some(&value));
    Some(value)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    read::<Address>(text);
    read::<BranchPattern>(text);
    read::<Interval>(text);
    read::<Month>(text);
    let paths: [Option<PathBuf>; 3] = [
        read::<Branch>(text).map(|it| it.flat_name().into()),
        read::<WorkspaceId>(text).map(|it| it.as_str().into()),
        read::<InnerPath>(text).map(|it| it.to_path()),
    ];
    for path in paths.iter().flatten() {
        assert!(path.components().all(|it| matches!(it, Component::Normal(_))), "{path:?}");
    }
});
