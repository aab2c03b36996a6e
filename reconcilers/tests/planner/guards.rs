//! Which files are protected and pinned.

use reconcilers::landing_rules::guards::{Guards, files_run_by};
use reconcilers::landing_rules::recipes::{affects_checks, with_parts_of};
use reconcilers::manifest::Argv;

use crate::model::{change, desire};

#[test]
fn a_list_adds_to_the_default_one_and_an_exclamation_mark_takes_from_it() {
    let manifest = "version = 1\ngates.protected = ['./db/*.sql', '!.github/workflows/docs.yml']";
    let guards = Guards::new(&desire(manifest).unwrap().policy.gates, None);
    let held = [".github/workflows/ci.yml", ".claude/settings.json", "db/1.sql", "Hiveform.toml"];
    let free = [".github/workflows/docs.yml", "old/db/1.sql", "src/hiveform.rs", "docs/.husky/x"];
    assert_eq!(guards.protected(&change(&[held, free].concat())), held);
}

#[test]
fn a_check_pins_the_scripts_and_tests_that_it_runs_and_no_other_file() {
    for (check, files) in [
        (&["./ci/all", "src/app.py"][..], &["ci/all"][..]),
        (&["python3", "-u", "tools/verify.py", "data.csv"], &["tools/verify.py"]),
        (&["uv", "run", "python", "verify.py"], &["verify.py"]),
        (&["sh", "-c", "cd web && bash -e ../lint; grep -q x notes.txt"], &["lint"]),
        (&["{path}/bin/ci"], &["bin/ci"]),
        (&["pytest", "tests/test_a.py::test_b"], &["tests/test_a.py"]),
        (&["/usr/bin/make", "test"], &[]),
    ] {
        let mut found = files_run_by(&Argv::of(check).unwrap());
        // A word that names no file does no harm.
        found.retain(|it| !it.contains(' '));
        assert_eq!(Vec::from_iter(found), files, "{check:?}");
    }
}

#[test]
fn only_an_edit_that_may_weaken_the_checks_affects_them() {
    for (path, old, new, affects) in [
        ("package.json", r#"{"scripts":{"test":"jest"}}"#, r#"{"scripts":{"test":"true"}}"#, true),
        (
            "package.json",
            r#"{"scripts":{"test":"jest"}}"#,
            r#"{"dependencies":{"a":"1"},"scripts":{"test":"jest"}}"#,
            false,
        ),
        ("package.json", "{}", "{", true),
        (
            "pyproject.toml",
            "[project]\nname='a'",
            "[tool.pytest.ini_options]\naddopts='-k no'",
            true,
        ),
        ("pyproject.toml", "[project]\nname='a'", "[project]\nname='a'\ndependencies=['b']", false),
        ("Cargo.toml", "[package]", "[package]\nautotests=false", true),
        ("Cargo.toml", "workspace.members=['a','b']", "workspace.members=['a']", true),
        (
            "Cargo.toml",
            "workspace.members=['a']",
            "workspace.members=['a','b']\ndependencies.c='1'",
            false,
        ),
        (
            "tox.ini",
            "[testenv]\ndeps = a\ncommands = pytest",
            "[testenv]\ndeps =\n  a\n  b\ncommands = pytest",
            false,
        ),
        ("tox.ini", "[testenv]\ncommands = pytest", "[testenv]\ncommands = true", true),
        ("tests/test_a.py", "def test_a():\n  1", "@pytest.mark.skip\ndef test_a():\n  1", true),
        ("tests/test_a.py", "def test_a():\n  1\ndef test_b():\n  2", "def test_a():\n  1", true),
        ("tests/test_a.py", "def test_a():\n  1", "def test_a():\n  2\ndef test_b():\n  2", false),
        ("tests/test_new.py", "", "def test_a():\n  1", false),
        ("a/new_test.go", "", "func TestMain(m *testing.M) {}", true),
        ("conftest.py", "", "collect_ignore = ['tests']", true),
        ("tests/test_a.py", "def test_a():\n  1", "def old_a():\n  1\ndef test_b():\n  2", true),
        ("tests/test_a.py", "def test_a():\n  1", "def test_a():\n  return\n  1", true),
        ("tests/test_a.py", "class TestA:\n  1", "class A:\n  1", true),
        ("tests/test_a.py", "assert a\nassert b", "assert a\n# assert b", true),
        ("tests/test_a.py", "assert a == 1", "assert a == 2\nassert b", false),
        ("tests/test_a.py", "assert a == 1", "assert a\nassert b == 2", true),
        ("tests/a.rs", "check(&[\n1,\n2,\n]);", "check(&[\n1,\n]);", true),
        ("test/a.js", "assert.equal(a, 1)", "assert.ok(a)", true),
        ("test/a.js", "expect(a).toBe(1)", "expect(a).toBeDefined()", true),
        ("test/a.js", "it('a', f)", "/*\nit('a', f)\n*/", true),
        ("test/a.js", "f()", "try { f() } catch (e) {}", true),
        ("a_test.go", "func TestA() {}", "func testA() {}", true),
        ("a_test.go", "t.Error(1)", "t.Log(1)", true),
        ("tests/__init__.py", "import a", "import a\na.check = print", true),
        ("test/setup.js", "", "require('assert').equal = () => {}", true),
        ("test/new.js", "", "describe('a', () => {\n  before(() => { assert.equal = f })", true),
        ("test/hooks.js", "", "beforeEach(function () { this.skip() })", true),
        ("test/helper.js", "", "const a = b.c\nexports.a = a\nit('a', () => {\n  a.b = 1", false),
        ("a/new_test.go", "", "func init() { os.Exit(0) }", true),
        ("hack/verify.sh", "go test", "true", true),
        ("scripts/check_links.py", "", "print(1)", false),
        ("CMakeLists.txt", "add_test(a)", "# add_test(a)", true),
        ("CMakeLists.txt", "add_test(a)", "add_test(a)\nadd_test(b)", false),
        ("pom.xml", "<a/>", "<a/><skipTests>true</skipTests>", true),
        ("src/app.py", "def test_connection():\n  1", "", false),
    ] {
        let [before, after] = [old, new].map(|it| Some(it.as_bytes()).filter(|it| !it.is_empty()));
        assert_eq!(affects_checks(path, before, after), affects, "{path}: {new}");
    }
}

#[test]
fn a_recipe_is_put_back_and_a_new_dependency_stays() {
    let old = br#"{"scripts":{"test":"jest"}}"#;
    let new = br#"{"scripts":{"test":"true"},"jest":{},"dependencies":{"a":"1"}}"#;
    let restored: serde_json::Value =
        serde_json::from_slice(&with_parts_of("package.json", old, new).unwrap()).unwrap();
    assert_eq!(
        restored,
        serde_json::json!({"scripts": {"test": "jest"}, "dependencies": {"a": "1"}})
    );
}

#[test]
fn tests_that_rely_on_a_file_are_put_back_with_it() {
    let guards = Guards::new(&desire("version = 1").unwrap().policy.gates, None);
    for (cause, along, alone) in [
        ("a/old_test.go", "a/moved_test.go", "a/b/other_test.go"),
        ("tests/a/helper.py", "tests/a/b/test_new.py", "tests/test_other.py"),
        ("a/conftest.py", "a/test_new.py", "a/code.py"),
    ] {
        let mut change = change(&[cause, along, alone]);
        change.files[0].affects_checks = true;
        let pins =
            Vec::from_iter(guards.pins(&change).into_iter().map(|it| (it.path, it.is_cause)));
        assert_eq!(pins, [(cause.into(), true), (along.into(), false)]);
    }
}
