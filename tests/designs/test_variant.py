import pytest

from blicket.designs import DESIGNS, Variant, load_design, plan, trial_table
from blicket.errors import InputError

HEAD = 'name = "mine"\nextends = "mutual-exclusivity"\n'


def load(tmp_path, text):
    path = tmp_path / "mine.toml"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return load_design(path)


def test_a_lab_changes_items_words_language_and_length(tmp_path):
    design = load(
        tmp_path,
        HEAD + 'trials = 4\nfamiliar = ["Löffel", "apple", "duck", "kite"]\nlanguage = "de"\n'
        'animals = ["Dog", "Cat"]\nwords = ["Miede", "Nohle", "Tulo", "Fende"]\n'
        'pictures = "bilder"\n[lines]\nhello = "Ich bin {name}"\n[names]\nDog = "Hund"\n',
    )
    trials = plan(design, 1)[2:]
    assert {t.foil for t in trials} == {"Löffel", "apple", "duck", "kite"}
    assert {(t.agent, t.word) for t in trials} == {
        ("Dog", "Miede"), ("Cat", "Nohle"), ("Dog", "Tulo"), ("Cat", "Fende"),
    }  # fmt: skip
    assert design.materials.line("hello", "Dog") == "Ich bin Hund"
    assert design.materials.pictures == tmp_path / "bilder"
    assert list(trial_table(tmp_path / "mine.toml", 1)) == list(
        trial_table("mutual-exclusivity", 1)
    )


@pytest.mark.parametrize("name", DESIGNS)
def test_a_trial_count_holds_for_every_group(name):
    table = trial_table(Variant(name="short", extends=name, trials=4), 5)
    assert table.trial.tolist() == [1, 2, 3, 4] * 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "trails = 4", "Did you mean 'trials'"),
        (HEAD + "trials = 13", "13 trials need 13 words"),
        (HEAD + 'familiar = ["apple"]', "need 12 familiar objects.*fewer `trials`"),
        (HEAD + 'familiar = ["apple", "apple"]', "apple repeats"),
        (HEAD + 'familiar = ["../apple"]', "familiar"),
        (HEAD + 'animals = ["Owl"]', "'Owl' has no word of its own"),
        (HEAD + "ages = [5, 2]", "youngest age first"),
        (HEAD + "version = 2", "version"),
        (HEAD + '[lines]\nrequest = "Give it"', "exactly the blank {word}"),
        (HEAD + '[lines]\nhello = "{name.title}"', "exactly the blank {name}"),
        (HEAD + '[lines]\nrequets = "x"', "Did you mean 'request'"),
        (HEAD + '[[common_ground]]\nkind = "novelty"\nstrength = "weak"', "only these experiments"),
        ('name = "mine"\nextends = "mutual"', "there is no experiment 'mutual'"),
        ('name = "cue-combination"\nextends = "cue-combination"', "your own name"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}"):
        load(tmp_path, text)


def test_names_may_be_in_any_script_and_faults_are_in_words():
    base = {"name": "hindi", "extends": "mutual-exclusivity"}
    assert Variant(**base, names={"Dog": "कुत्ता"}).design().materials.called("Dog") == "कुत्ता"
    with pytest.raises(InputError, match="language: input should be a language code"):
        Variant(**base, language="German")
    with pytest.raises(InputError, match=r"hello must have exactly the blank \{name\}"):
        Variant(**base, lines={"hello": "Hi {name"})
