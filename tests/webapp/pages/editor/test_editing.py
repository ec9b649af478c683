"""Changing the tree, undo, two people at once, and files."""

import json
from copy import deepcopy
from random import Random

import pytest

from engine.core import Conflict, utcnow
from engine.workflows import edits
from engine.workflows.document import walk
from engine.workflows.drafts import save_document
from tests.support.editor import SCRIPT, Editor, upload


def tag(name):
    return {"id": name, "type": "add_tag", "tag": name}


TREE = {
    "name": "Tree",
    "entry": "once",
    "trigger": {"event": "member.created"},
    "steps": [
        tag("a"),
        {"id": "ab", "type": "ab_split", "percent": 50, "then": [tag("b"), tag("c")]},
        tag("d"),
    ],
}


def outline(steps):
    return [
        (step["id"], outline(step.get("then", [])), outline(step.get("else", [])))
        if step["type"] == "ab_split"
        else step["id"]
        for step in steps
    ]


@pytest.fixture
def editor(owner):
    return Editor.importing(owner, TREE)


def test_steps_are_moved_duplicated_and_deleted(editor):
    editor.do("move", step="a", parent="ab", branch="else")
    editor.do("move", step="d", parent="ab", branch="then", before="c")
    assert outline(editor.draft["steps"]) == [("ab", ["b", "d", "c"], ["a"])]
    copy = editor.do("duplicate", step="ab")
    assert len({step["id"] for step in walk(editor.draft["steps"])}) == 10
    editor.do("clear", step="ab", branch="then")
    editor.do("delete", step=copy)
    assert outline(editor.draft["steps"]) == [("ab", [], ["a"])]


def test_no_move_loses_or_repeats_a_step():
    random, document = Random(1), deepcopy(TREE)
    for _ in range(3):
        edits.duplicate(document, "ab")
    ids = sorted(step["id"] for step in walk(document["steps"]))
    for _ in range(500):
        parent = random.choice([None, *(step for step in walk(document["steps"]) if "percent" in step)])
        branch = random.choice(["then", "else"])
        siblings = parent.get(branch, []) if parent else document["steps"]
        gap = edits.Gap(parent and parent["id"], branch, random.choice([None, *(s["id"] for s in siblings)]))
        try:
            edits.move(document, random.choice(ids), gap)
        except Conflict as refusal:
            assert "its own branches" in str(refusal)
        assert sorted(step["id"] for step in walk(document["steps"])) == ids


def test_undo_and_redo_retrace_each_edit_and_typing_is_one(editor):
    states = [editor.draft]
    editor.do("delete", step="ab")
    states.append(editor.draft)
    editor.fill("a", {"tag": "v"}, {"tag": "vi"}, {"tag": "vip"})
    states.append(editor.draft)
    for way, state in [("undo", 1), ("undo", 0), ("redo", 1), ("redo", 2), ("undo", 1)]:
        editor.do(way)
        assert editor.draft == states[state]
    editor.do("delete", step="d")
    assert editor.attempt("redo").text == "There is nothing to redo."
    editor.do("undo")
    assert editor.draft == states[1]


def test_undo_does_not_drop_what_the_api_saved(editor, owner, session):
    editor.do("delete", step="a")
    save_document(session, editor.key, TREE | {"steps": [tag("z")]}, "API", utcnow())
    session.commit()
    assert Editor(owner, editor.key).attempt("undo").status_code == 409
    assert outline(editor.draft["steps"]) == ["z"]


def test_two_people_never_silently_overwrite_each_other(editor, admin):
    other = Editor(admin, editor.key)
    other.fill("a", {"tag": "theirs"})
    for response in (editor.attempt("delete", step="a"), editor.attempt("undo"), editor.publish()):
        assert response.status_code == 409 and "Adam Admin has changed this draft" in response.text
    editor.do("delete", step="d", revision=other.revision)
    assert [step.get("tag") for step in editor.draft["steps"]] == ["theirs", None]


def test_an_edit_past_a_limit_is_refused_and_changes_nothing(owner):
    editor = Editor.importing(owner, TREE | {"steps": [tag(f"t{number}") for number in range(500)]})
    assert editor.attempt("add", type="exit").text == "A workflow can have at most 500 steps."
    assert "NUL" in editor.attempt("update", step="t1", tag="a\0b").text
    assert Editor(owner, editor.key).revision == "1"


def test_a_workflow_is_exported_imported_and_duplicated(editor, owner, outsider):
    assert Editor.importing(outsider, editor.draft).draft == TREE
    assert Editor.importing(owner, editor.draft).draft == TREE | {"name": "Tree 2"}
    copy = Editor.opened_by(owner, owner.post(f"{editor.url}/duplicate"))
    assert copy.draft == TREE | {"name": "Tree (copy)"} and copy.key != editor.key


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,email", "could not be read"),
        (b"[" * 10_000, "nested too deeply"),
        (b"[]", "no list of steps"),
        (json.dumps(TREE | {"steps": [{"type": "fax"}]}).encode(), "no step “fax”"),
        (json.dumps(TREE | {"steps": [tag("a"), tag("a")]}).encode(), "is repeated"),
        (json.dumps(TREE | {"colour": "red"}).encode(), "no setting “colour”"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_workflow_is_refused_with_the_cause(owner, content, cause):
    response = upload(owner, content)
    assert response.status_code == 422 and cause in response.text
    assert "No workflows yet" in owner.page("/workflows").text


def test_an_old_version_is_restored_as_the_draft_and_that_can_be_undone(editor, owner):
    editor.publish()
    editor.do("delete", step="ab")
    editor.publish()
    editor.fill("a", {"tag": "unpublished"})
    latest = editor.draft
    assert "Removed Split members 50% to A and 50% to B" in " ".join(
        owner.page(f"/workflows/{editor.key}/versions").text.split()
    )
    owner.post(
        f"{editor.url}/versions/restore", data={"version": 1, "revision": editor.revision}, headers=SCRIPT
    )
    editor = Editor(owner, editor.key)
    assert editor.draft == TREE
    editor.do("undo")
    assert editor.draft == latest
