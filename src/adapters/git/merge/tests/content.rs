//! Work whose commits are off the source.

use reconcilers::facts::ProofKind::{Rebase, Squash};

use super::Expect::{Merged, NotMerged, NotStarted, Reverted};
use super::verdicts;

verdicts! {
    unmerged: "change a 3 x; on main; change a 9 y" => NotMerged;
    only_an_empty_commit: "save; on main; add c" => NotStarted;
    work_taken_back: "change a 3 x; revert HEAD; on main; add c" => NotStarted;
    squashed_and_the_same_lines_edited_later:
        "change a 3 x; add c; on main; change a 9 y; squash; git tag proof; change a 3 z"
        => Merged(Squash);
    squashed_then_one_more_commit: "change a 3 x; squash; on topic; change a 9 y" => NotMerged;
    squashed_then_a_file_taken_back:
        "change a 3 x; add c; squash; on topic; git rm -q c; save" => NotMerged;
    squashed_then_a_line_taken_back:
        "edit a 3 x; change a 9 y; squash; on topic; change a 9 'line 9 of a'" => NotMerged;
    a_draft_taken_back_before_the_squash:
        "change a 3 x; add c; git rm -q c; save; squash; git tag proof" => Merged(Squash);
    squashed_and_the_source_merged_back:
        "change a 3 x; squash; git tag proof; add c; on topic; merge main; save
         on main; change a 3 y" => Merged(Squash);
    merged_back_across_commits_dated_before_the_root_with_no_reflog:
        "change a 3 x; on main; (export GIT_COMMITTER_DATE='@1 +0000'; add c; add d; add e)
         squash; git tag proof; on topic; merge main; rm -r .git/logs" => Merged(Squash);
    the_source_merged_in_before_the_squash:
        "change a 3 x; on main; change a 9 y; on topic; merge main; squash; git tag proof"
        => Merged(Squash);
    squashed_on_a_side_line_that_edits_it:
        "change a 3 x; on -b side main; git merge -q --squash topic; save side; git tag proof
         change a 3 y; on main; add c; merge side" => Merged(Squash);
    squashed_on_a_side_line_and_dropped_by_the_merge:
        "change a 3 x; on -b side main; git merge -q --squash topic; save side; git tag proof
         on main; add c; merge -s ours side; git tag undo" => Reverted(Squash);
    rebased_onto_the_source:
        "change a 3 x; change a 3 y; add c; on main; change a 9 z; git cherry-pick start..topic
         git tag proof; add d" => Merged(Rebase);
    one_of_two_commits_picked:
        "change a 3 x; change a 9 y; on main; add c; git cherry-pick topic" => NotMerged;
    content_added_in_a_merge_commit:
        "change a 3 x; git tag own; on main; add c; on topic; merge --no-commit main; add d
         on main; git cherry-pick own" => NotMerged;
    other_indentation: "change a 3 '  x'; on main; change a 3 '    x'" => NotMerged;
    other_line_ending: r"printf 'x\n' >> a; save; on main; printf 'x\r\n' >> a; save" => NotMerged;
    no_final_newline: r"printf 'x' >> a; save; on main; printf 'x\n' >> a; save" => NotMerged;
    other_bytes_that_are_not_utf8:
        r"printf '\351\n' >> a; save; on main; printf '\350\n' >> a; save" => NotMerged;
    the_same_lines_in_another_place:
        r"printf 'p\nq\nm\nn\np\nq\n' > c; save; on main; git merge -q topic
          on topic; printf 'p\nx\nq\nm\nn\np\nq\n' > c; save
          on main; printf 'p\nq\nm\nn\np\nx\nq\n' > c; save" => NotMerged;
    an_edit_among_repeated_lines:
        r"on main; printf '%s\n' p q q p e q > c; save; on -B topic
          printf '%s\n' p q q p q p e q > c; save
          on main; printf '%s\n' y q q p q p e q > c; save; git tag proof" => Merged(Squash);
    a_repeated_line_that_the_source_still_has:
        r"on main; printf '%s\n' p q r x x x s > c; save; on -B topic
          printf '%s\n' p q r x x s > c; save; on main; change c 1 y" => NotMerged;
    squashed_after_the_source_appended:
        r"on main; printf '%s\n' 'a()' '' '' 'b()' '' > c; save; on -B topic
          printf '%s\n' 'a()' '' '' 'x()' '' '' 'b()' '' > c; save
          on main; printf '%s\n' '' 'y()' '' >> c; save; squash; git tag proof" => Merged(Squash);
    a_driver_that_keeps_ours:
        "git config merge.ours.driver true; git config merge.default ours; mkdir .git/info
         echo '* merge=ours' > .git/info/attributes; change a 3 x; on main; change a 3 y"
        => NotMerged;
    a_commit_that_only_names_the_branch:
        "change a 3 x; on main; save 'Merge pull request #1 from topic'" => NotMerged;
    unrelated_histories: "on --orphan other; save other; git branch -M topic" => NotMerged;

    a_binary_file:
        r"printf '\0a' > a; save; on main; add c; squash; git tag proof; printf '\0b' > a; save"
        => Merged(Squash);
    binary_files_are_not_merged_by_line:
        r"printf '\0\n1\n2\n3\n4\n5\n' > c; save; on main; git merge -q topic
          on topic; printf '\0\nx\n2\n3\n4\n5\n' > c; save
          on main; printf '\0\nx\n2\n3\n4\ny\n' > c; save" => NotMerged;
    a_mode: "chmod +x a; save; on main; change a 3 x; squash; git tag proof" => Merged(Squash);
    the_lines_without_the_mode: "chmod +x a; change a 3 x; on main; change a 3 x" => NotMerged;
    a_deletion: "git rm -q a; save; on main; add c; squash; git tag proof" => Merged(Squash);
    a_deletion_of_what_the_source_moved: "git rm -q a; save; on main; git mv a c; save" => NotMerged;
    an_edit_of_what_the_source_deleted: "change a 3 x; on main; git rm -q a; save" => NotMerged;
    a_rename_of_what_the_source_edited:
        "git mv a c; change c 3 x; on main; change a 9 y; squash; git tag proof; git mv c d; save"
        => Merged(Squash);
    an_edit_of_what_the_source_moved:
        "change a 3 x; on main; git mv a c; change c 9 y; squash; git tag proof" => Merged(Squash);
    an_edit_of_what_the_source_copied_and_then_deleted:
        "change a 3 x; on main; cp a c; save; git rm -q a; save; squash; git tag proof"
        => Merged(Squash);
    renames_to_different_names: "git mv a c; save; on main; git mv a d; save" => NotMerged;
    a_copy_in_place_of_a_rename: "git mv a c; save; on main; cp a c; change a 3 x" => NotMerged;
    a_link_in_place_of_a_file: "ln -s a c; save; on main; printf a > c; save" => NotMerged;
    a_file_becomes_a_folder:
        "git rm -q a; mkdir a; add a/c; on main; add d; squash; git tag proof" => Merged(Squash);
    a_submodule_that_config_ignores:
        "git config diff.ignoreSubmodules all; git config submodule.m.ignore all
         git config -f .gitmodules submodule.m.path m; change a 3 x; squash; on topic
         git update-index --add --cacheinfo 160000,$(git rev-parse start),m
         git update-ref HEAD $(git commit-tree -p HEAD -m m $(git write-tree))" => NotMerged;
    odd_file_names:
        r#"for name in ':x' '*' 'é "q"' "$(printf 'new\nline')" "$(git rev-parse HEAD)"; do
             echo "$name" > "./$name"
           done; save; on main; add c; squash; git tag proof"# => Merged(Squash);

    reverted:
        "change a 3 x; add c; squash; git tag proof; change a 9 y; revert proof; git tag undo
         change a 3 z" => Reverted(Squash);
    reverted_through_a_conflict:
        "change a 3 x; squash; git tag proof; change a 4 y; change a 3 'line 3 of a'; git tag undo"
        => Reverted(Squash);
    added_lines_rewritten_later: "echo x >> a; save; squash; git tag proof; change a 21 y"
        => Merged(Squash);
    reverted_while_the_same_lines_came_elsewhere:
        r"on main; printf '%s\n' p q m n p q > c; save; on -B topic
          printf '%s\n' p x q m n p q > c; save; squash; git tag proof
          printf '%s\n' p x q m n p x q > c; save; revert proof; git tag undo" => Reverted(Squash);
    reverted_and_applied_again:
        "change a 3 x; squash; git tag proof; revert HEAD; add c; revert HEAD~; change a 3 y"
        => Merged(Squash);
    reverted_twice:
        "change a 3 x; squash; git tag proof; revert HEAD; revert HEAD; revert HEAD; git tag undo"
        => Reverted(Squash);
    a_rename_reverted:
        "git mv a c; save; squash; git tag proof; revert HEAD; git tag undo" => Reverted(Squash);
    a_new_file_moved_later: "add c; squash; git tag proof; git mv c d; save" => Merged(Squash);
    a_revert_is_not_held_by_a_line_that_never_had_the_commit:
        "on -b side; add c; on main; change a 3 x; on -B topic; revert HEAD; on main; merge side"
        => NotMerged;
    a_revert_squashed:
        "on main; change a 3 x; on -B topic; revert HEAD; squash; git tag proof" => Merged(Squash);

    criss_cross_squashed_and_reverted:
        "add c; git tag c; on main; add d; git tag d; merge c; on topic; merge d; change a 3 x
         squash; git tag proof; revert HEAD; git tag undo" => Reverted(Squash);
    criss_cross_with_one_base_undone:
        "add c; git tag c; on main; add d; git tag d; merge c; on topic; merge d
         git rm -q c; change a 3 x; on main; change a 3 x" => NotMerged;
    criss_cross_with_the_other_base_undone:
        "add c; git tag c; on main; add d; git tag d; merge c; on topic; merge d
         git rm -q d; change a 3 x; on main; change a 3 x" => NotMerged;
}
