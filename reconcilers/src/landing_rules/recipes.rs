//! Which files say how a project's checks run, as far as their names and texts tell.

use std::sync::LazyLock;

use serde_json::Value;

use super::paths::Paths;
use super::weakening;

/// Files that do nothing but say how checks run. A new one can switch tests off too.
#[rustfmt::skip]
pub const RECIPES: &[&str] = &[
    "Makefile", "GNUmakefile", "*.mk", "justfile", ".justfile", "Taskfile.y*ml", "Rakefile", ".rspec",
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "noxfile.py", ".coveragerc",
    "sitecustomize.py", "usercustomize.py", "/pytest.py", "/pytest/", "/unittest.py", "/unittest/",
    "ruff.toml", ".ruff.toml", ".flake8", "mypy.ini",
    "jest.config.*", "jest.setup.*", "vite.config.*", "vitest.config.*", "vitest.workspace.*", "vitest.setup.*", ".mocharc*", "mocha.opts",
    "ava.config.*", "playwright.config.*", "karma.conf.*", ".nycrc*", ".c8rc*", ".npmrc", "bunfig.toml",
    "eslint.config.*", ".eslintrc*", ".eslintignore",
    "**/.cargo/config", "**/.cargo/config.toml", "nextest.toml", "clippy.toml", ".clippy.toml",
    ".golangci.*", "phpunit.xml*", "/gradlew", "/mvnw",
];

/// Scripts that a recipe is likely to call. A new one does nothing until a recipe names it.
#[rustfmt::skip]
pub const SCRIPTS: &[&str] = &[
    "/*check*.sh", "/*test*.sh", "/ci.sh", "run_tests.*", "runtests.*", "run-tests.*", "/ci/", "/.ci/", "/hack/",
    "/script*/*test*", "/script*/*check*", "/script*/*lint*", "/script*/*verify*", "/script*/run*", "/script*/ci*",
    "/tools/*test*",
];

/// Files that say how everything is built, and the tests among it.
pub const BUILD_FILES: &[&str] = &["CMakeLists.txt", "meson.build", "pom.xml", "build.gradle*"];

/// Files that also list dependencies, with the parts of each that say how checks run.
#[rustfmt::skip]
pub const PARTS: [(&str, &[&str]); 5] = [
    ("package.json", &["scripts", "jest", "mocha", "ava", "tap", "c8", "nyc", "xo", "eslintConfig"]),
    ("pyproject.toml", &["tool.pytest", "tool.tox", "tool.coverage", "tool.ruff", "tool.mypy", "project.entry-points.pytest11"]),
    ("Cargo.toml", &["test", "package.autotests", "lib.test", "lib.doctest", "lib.harness", "lints",
                     "workspace.lints", "workspace.default-members", "workspace.exclude"]),
    ("setup.cfg", &["tool:pytest", "flake8", "mypy"]),
    ("tox.ini", &["pytest", "flake8", "testenv.commands", "tox.envlist", "tox.env_list"]),
];

#[rustfmt::skip]
const TEST_FILES: &[&str] = &[
    "test/", "tests/", "__tests__/", "spec/", "testdata/", "__snapshots__/", "conftest.py",
    "test_*.*", "*_test.*", "*_tests.*", "*.test.*", "*.spec.*", "*_spec.*", "test.*", "tests.*",
];

/// Whether a file holds tests or their data, by its path.
pub fn is_test_file(path: &str) -> bool {
    static TESTS: LazyLock<Paths> = LazyLock::new(|| Paths::new(TEST_FILES));
    TESTS.has(path) || ["Test.java", "Test.kt", "Tests.cs"].iter().any(|it| path.ends_with(it))
}

/// Whether a change to this file may make the checks ask for less. A version is None where there is
/// no file.
pub fn affects_checks(path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> bool {
    static WHOLE: LazyLock<Paths> = LazyLock::new(|| Paths::new(RECIPES));
    static CALLED: LazyLock<Paths> = LazyLock::new(|| Paths::new(SCRIPTS));
    static BUILDS: LazyLock<Paths> = LazyLock::new(|| Paths::new(BUILD_FILES));
    if WHOLE.has(path) || old.is_some() && CALLED.has(path) {
        return true;
    }
    if parts_of(path).is_some() {
        let restored = new.map(|new| with_parts_of(path, old.unwrap_or_default(), new));
        return restored.is_none_or(|it| it.is_some());
    }
    let is_build_file = BUILDS.has(path);
    if !is_build_file && !is_test_file(path) {
        return false;
    }
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    match (old.map(text), new.map(text)) {
        (_, None) => true,
        (None, Some(new)) => !is_build_file && weakening::reaches_other_tests(&new),
        (Some(old), Some(new)) if is_build_file => weakening::builds_fewer_tests(&old, &new),
        (Some(old), Some(new)) => weakening::asks_for_less(&old, &new),
    }
}

/// The parts of this file that say how checks run, if it has other parts too.
pub fn parts_of(path: &str) -> Option<&'static [&'static str]> {
    let name = path.rsplit('/').next()?;
    PARTS.iter().find(|(file, _)| *file == name).map(|(_, parts)| *parts)
}

/// The `new` version of such a file, with those parts as the `old` one has them. None if they are
/// the same. One that cannot be read gives way to the old one whole.
pub fn with_parts_of(path: &str, old: &[u8], new: &[u8]) -> Option<Vec<u8>> {
    let parts = parts_of(path)?;
    let format = Format::of(path);
    let (Some(from), Some(now)) = (format.read(old), format.read(new)) else {
        return (old != new).then(|| old.to_vec());
    };
    let mut restored = now.clone();
    for part in parts {
        let keys = Vec::from_iter(part.split('.'));
        set(&mut restored, &keys, keys.iter().try_fold(&from, |table, key| table.get(key)));
    }
    // A member that is dropped from a workspace takes its tests along.
    if let (Some(Value::Array(had)), Some(Value::Array(has))) =
        (from.pointer("/workspace/members"), restored.pointer_mut("/workspace/members"))
    {
        has.extend(Vec::from_iter(had.iter().filter(|it| !has.contains(it)).cloned()));
    }
    (restored != now).then(|| format.write(&restored).unwrap_or_else(|| old.to_vec()))
}

fn set(table: &mut Value, keys: &[&str], value: Option<&Value>) {
    let (Some(table), [key, rest @ ..]) = (table.as_object_mut(), keys) else { return };
    match value {
        Some(value) if rest.is_empty() => _ = table.insert(key.to_string(), value.clone()),
        None if rest.is_empty() => _ = table.shift_remove(*key),
        None if !table.contains_key(*key) => {}
        _ => {
            set(table.entry(*key).or_insert_with(|| Value::Object(Default::default())), rest, value)
        }
    }
}

#[derive(Clone, Copy)]
enum Format {
    Json,
    Toml,
    Ini,
}

impl Format {
    fn of(path: &str) -> Self {
        match path.rsplit('.').next() {
            Some("json") => Self::Json,
            Some("toml") => Self::Toml,
            _ => Self::Ini,
        }
    }

    fn read(self, bytes: &[u8]) -> Option<Value> {
        let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
        match self {
            Self::Json if !text.is_empty() => serde_json::from_str(text).ok(),
            Self::Json | Self::Toml => toml::from_str(text).ok(),
            Self::Ini => read_ini(text),
        }
    }

    fn write(self, value: &Value) -> Option<Vec<u8>> {
        let text = match self {
            Self::Json => serde_json::to_string_pretty(value).ok()?,
            Self::Toml => toml::to_string(value).ok()?,
            Self::Ini => {
                let mut text = String::new();
                for (name, entries) in value.as_object()? {
                    text += &format!("[{name}]\n");
                    text.extend(entries.as_object()?.values().filter_map(Value::as_str));
                }
                text
            }
        };
        Some(text.into_bytes())
    }
}

/// Each section's entries by their keys, as the lines in which they are written.
fn read_ini(text: &str) -> Option<Value> {
    let mut sections = Value::Object(Default::default());
    let mut section = None;
    let mut key = "";
    for line in
        text.lines().filter(|it| !it.trim().is_empty() && !it.trim().starts_with(['#', ';']))
    {
        if let Some(name) = line.strip_prefix('[').and_then(|it| it.trim_end().strip_suffix(']')) {
            sections[name] = Value::Object(Default::default());
            section = Some(name);
            continue;
        }
        if !line.starts_with([' ', '\t']) {
            key = line.split(['=', ':']).next()?.trim();
        }
        let entry = &mut sections[section?][key];
        *entry = format!("{}{line}\n", entry.as_str().unwrap_or_default()).into();
    }
    Some(sections)
}
