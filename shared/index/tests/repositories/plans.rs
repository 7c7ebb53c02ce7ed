//! The property that selection rests on: an edit that changes a real plan changes the fingerprint.
//!
//! For one target of each generated repository, the test tries an edit of every file and keeps
//! those that leave the fingerprint as it was. The plan must then be as it was too, and so must a
//! plan made from the bundle alone. `WEIR_SEEDS=10..200` tries other seeds.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};
use weir_core::hash::Hash;
use weir_core::index::Execution;
use weir_index::{Cache, Repository};

use crate::bundles::bundle;
use crate::support::{Repo, options};

/// Plans a copy of `checkout` with a local state, and returns the changes or the error.
pub fn plan(checkout: &Path, component: &str, arguments: &[String]) -> Result<Value, String> {
    let copy = tempfile::tempdir().unwrap();
    assert!(
        Command::new("cp").arg("-a").arg(checkout.join(".")).arg(copy.path()).status().unwrap().success()
    );
    let directory = copy.path().join(component);
    fs::write(directory.join("zz_override.tf"), "terraform {\n  backend \"local\" {}\n}\n").unwrap();
    let tofu = |command: &[&str], arguments: &[String]| {
        let mut tofu = Command::new("tofu");
        tofu.current_dir(&directory)
            .env("CHECKPOINT_DISABLE", "1")
            .args(command)
            .arg("-no-color")
            .args(arguments);
        let output = tofu.output().expect("`make test` puts tofu on the PATH");
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(String::from_utf8_lossy(&output.stderr).into_owned())
        }
    };
    tofu(&["init"], &[])?;
    tofu(&["plan", "-input=false", "-out=.plan"], arguments)?;
    let plan: Value = serde_json::from_slice(&tofu(&["show", "-json"], &[".plan".to_owned()])?).unwrap();
    Ok(json!({ "resource_changes": plan["resource_changes"], "output_changes": plan["output_changes"] }))
}

const NAMES: [&str; 3] = ["a", "b", "c"];
const ROOTS: [&str; 3] = ["app", "app/nested", "teams/blue/service"];

struct Generator {
    random: Rng,
    files: String,
    /// Each read has a directory of its own, so that no other read can cover for a missed one.
    directories: usize,
    modules: usize,
}

fn to_root(directory: &str) -> String {
    "../".repeat(directory.split('/').count())
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn file(&mut self, path: &str, text: &str) {
        writeln!(self.files, "=== {path}\n{text}").unwrap();
    }

    /// Makes a directory of files, and returns a path to it from the root, perhaps through a link.
    fn data(&mut self) -> String {
        self.directories += 1;
        let number = self.directories;
        for name in ["a.txt", "b.txt", "c.txt", "deep/a.txt"] {
            self.file(&format!("data/{number}/{name}"), &format!("{number} {name}"));
        }
        match self.random.usize(..4) {
            0 => writeln!(self.files, "=== links/{number} -> ../data/{number}").unwrap(),
            1 => {
                for name in NAMES {
                    writeln!(self.files, "=== links/{number}/{name}.txt -> ../../data/{number}/{name}.txt")
                        .unwrap();
                }
            }
            _ => return format!("data/{number}"),
        }
        format!("links/{number}")
    }

    /// An expression whose value is one of `NAMES`.
    fn name(&mut self, depth: usize) -> String {
        let literal = format!("{:?}", self.pick(&NAMES));
        if depth == 0 {
            return self.pick(&[&literal, "var.name", "local.name", "var.shape.name"]).to_owned();
        }
        let (one, other) = (self.name(depth - 1), self.name(depth - 1));
        match self.random.usize(..10) {
            0 => format!("({one} == {literal} ? {other} : {literal})"),
            1 => format!("lookup({{ a = {other} }}, {one}, {literal})"),
            2 => format!("try({{ b = {other} }}[{one}], {literal})"),
            3 => format!("element(sort([{one}, {other}]), {})", self.random.usize(..4)),
            4 => format!("[for name in [{one}, {other}, \"c\"] : name if name != \"a\"][0]"),
            5 => format!("lower(format(\"%s\", upper({one})))"),
            // The evaluator does not know the functions in these three.
            6 => format!("base64decode(base64encode({one}))"),
            7 => format!("(md5({one}) == md5({literal}) ? {other} : {literal})"),
            8 => format!("merge({{ key = {one} }}, jsondecode(jsonencode({{ key = {other} }}))).key"),
            _ => one,
        }
    }

    /// A block whose plan depends on files outside `module`.
    fn read(&mut self, module: &str, label: usize) -> String {
        let (data, name, number) = (self.data(), self.name(2), self.directories);
        let start = self.pick(&["${path.module}", "${abspath(path.module)}", "./${path.module}/."]);
        let root = format!("{start}/{}", to_root(module));
        let directory = format!("{root}{data}");
        let file = format!("\"{directory}/${{{name}}}.txt\"");
        let body = match self.random.usize(..9) {
            0 => format!("input = {}({file})", self.pick(&["file", "filemd5", "filebase64", "filesha256"])),
            1 => format!("input = fileexists(\"{directory}/new-${{{name}}}.txt\")"),
            2 => {
                let glob = self.pick(&["*.txt", "**/*.txt", "{a,new-b}.*", "deep/*", "[ab].txt", "**"]);
                format!(
                    "for_each = fileset(\"{directory}\", \"{glob}\")\ninput = file(\"{directory}/${{each.key}}\")"
                )
            }
            3 => format!("input = fileset(\"{directory}\", \"*${{{name}}}.txt\")"),
            4 => format!(
                "count = {name} == \"a\" ? 0 : 2\ninput = file(\"{directory}/${{[\"b\", \"c\"][count.index]}}.txt\")"
            ),
            5 => {
                self.file(
                    &format!("templates/{number}.tftpl"),
                    "%{ for one in paths }${file(one)}%{ endfor }",
                );
                format!("input = templatefile(\"{root}templates/{number}.tftpl\", {{ paths = [{file}] }})")
            }
            6 => {
                let chosen = self.pick(&NAMES);
                self.file(&format!("lists/{number}.yaml"), &format!("names: [{chosen}]"));
                let names = format!("toset(yamldecode(file(\"{root}lists/{number}.yaml\")).names)");
                format!("for_each = {names}\ninput = file(\"{directory}/${{each.value}}.txt\")")
            }
            7 => {
                let source = if self.random.bool() {
                    format!("source_file = {file}")
                } else {
                    format!("source_dir = \"{root}data/{number}\"")
                };
                return format!(
                    "data \"archive_file\" \"r{label}\" {{\ntype = \"zip\"\noutput_path = \"{number}-${{var.name}}.zip\"\n{source}\n}}
resource \"terraform_data\" \"r{label}\" {{ input = data.archive_file.r{label}.output_md5 }}\n"
                );
            }
            _ => format!("input = try(file(\"{directory}/new-a.txt\"), file({file}))"),
        };
        format!("resource \"terraform_data\" \"r{label}\" {{\n{body}\n}}\n")
    }

    fn module(&mut self, directory: &str, depth: usize, reads: usize) {
        let (default, optional, local) = (self.pick(&NAMES), self.pick(&NAMES), self.pick(&NAMES));
        let mut text = format!(
            "variable \"name\" {{ default = {default:?} }}\nlocals {{ name = {local:?} }}
variable \"shape\" {{\n  type = object({{ name = optional(string, {optional:?}) }})\n  default = {{}}\n}}\n"
        );
        for label in 0..reads {
            text += &self.read(directory, label);
        }
        if depth > 0 {
            self.modules += 1;
            let (child, name) = (format!("modules/{}", self.modules), self.name(1));
            let arguments = match self.random.usize(..4) {
                0 => format!("for_each = toset([{name}])\nname = each.key"),
                1 => format!("count = {name} == \"a\" ? 0 : 1"),
                2 => format!("shape = {{ name = {name} }}"),
                _ => format!("name = {name}"),
            };
            writeln!(
                text,
                "module \"child\" {{\nsource = \"{}{child}\"\n{arguments}\n}}",
                to_root(directory)
            )
            .unwrap();
            self.module(&child, depth - 1, reads);
        }
        let extension = self.pick(&["tf", "tofu"]);
        self.file(&format!("{directory}/main.{extension}"), &text);
        if self.random.bool() {
            let local = self.pick(&NAMES);
            self.file(
                &format!("{directory}/a_override.tf.json"),
                &json!({ "locals": { "name": local } }).to_string(),
            );
        }
    }

    fn root(&mut self, directory: &str, depth: usize, reads: usize) {
        self.module(directory, depth, reads);
        self.file(&format!("{directory}/backend.tf"), "BACKEND");
        let (name, other) = (self.pick(&NAMES), self.pick(&NAMES));
        let values = self.pick(&["terraform.tfvars", "x.auto.tfvars", "unused.tfvars"]);
        self.file(&format!("{directory}/{values}"), &format!("name = {name:?}"));
        self.file(&format!("values/{directory}/all.tfvars"), &format!("shape = {{ name = {other:?} }}"));
        let settings =
            self.pick(&["", "var_files = ['/values/{component}/all.tfvars']", "vars.shape.name = 'b'"]);
        self.file(&format!("{directory}/weir.toml"), settings);
    }
}

/// Calls `keep` after each edit, and undoes the edit unless it says to keep it. Returns both counts.
fn try_edits(repo: &Repo, random: &mut Rng, mut keep: impl FnMut() -> bool) -> (usize, usize) {
    let (mut kept, mut undone) = (0, 0);
    let mut attempt = |edit: &dyn Fn(), undo: &dyn Fn()| {
        edit();
        if keep() {
            kept += 1;
        } else {
            undo();
            undone += 1;
        }
    };
    for name in repo.git(&["ls-files"]).lines() {
        let path = repo.path().join(name);
        if let Ok(target) = path.read_link() {
            attempt(&|| repo.link(name, "../nowhere"), &|| repo.link(name, target.to_str().unwrap()));
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let restore = || repo.write(name, &text);
        let swaps = [("\"a\"", "\"c\""), ("\"b\"", "\"a\""), ("'b'", "'c'"), ("[b]", "[a]")];
        let swapped = swaps.iter().fold(text.clone(), |text, (from, to)| text.replace(from, to));
        match random.usize(..5) {
            0 => attempt(&|| fs::remove_file(&path).unwrap(), &restore),
            1 => attempt(&|| fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap(), &restore),
            _ => attempt(&|| repo.write(name, format!("{swapped}\n")), &restore),
        }
        let added = match name.rsplit_once('/') {
            Some((directory, file @ ("a.txt" | "b.txt" | "c.txt"))) => format!("{directory}/new-{file}"),
            Some((directory, "backend.tf")) => format!("{directory}/z.auto.tfvars"),
            _ => continue,
        };
        attempt(&|| repo.write(&added, "name = \"b\"\n"), &|| {
            fs::remove_file(repo.path().join(&added)).unwrap();
        });
    }
    (kept, undone)
}

fn arguments(component: &str, execution: &Execution) -> Vec<String> {
    let files = execution.var_files.iter().map(|file| format!("-var-file={}{file}", to_root(component)));
    files.chain(execution.vars.iter().map(|(name, value)| format!("-var={name}={value}"))).collect()
}

fn check(seed: u64) {
    let mut generator =
        Generator { random: Rng::with_seed(seed), files: String::new(), directories: 0, modules: 0 };
    let root = generator.pick(&ROOTS);
    for directory in ROOTS {
        let (depth, reads) = if directory == root { (2, 4) } else { (0, 1) };
        generator.root(directory, depth, reads);
    }
    let repo = Repo::new(&generator.files);
    let view = repo.index();
    view.assert_problems(&[]);
    let arguments = arguments(root, &view.target(root).execution);
    let expected = plan(repo.path(), root, &arguments).unwrap_or_else(|error| panic!("seed {seed}: {error}"));

    let unpacked = tempfile::tempdir().unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(bundle(&view, root).as_slice()))
        .unpack(&unpacked)
        .unwrap();
    assert_eq!(
        plan(unpacked.path(), root, &arguments).as_ref(),
        Ok(&expected),
        "seed {seed}: the bundle plans differently"
    );

    let (repository, cache) = (Repository::discover(repo.path()).unwrap(), Cache::default());
    let fingerprint = || -> Option<Hash> {
        let indexed =
            weir_index::index_with(&repository.snapshot(None, None).unwrap(), &options(), &cache).unwrap();
        indexed
            .index
            .targets
            .into_iter()
            .find(|target| target.component == root)
            .map(|target| target.fingerprint)
    };
    let original = Some(view.target(root).fingerprint.clone());
    let (kept, undone) = try_edits(&repo, &mut generator.random, || fingerprint() == original);
    // Selecting on every edit would satisfy the property too.
    assert!(kept > 20 && undone > 3, "seed {seed}: kept {kept} edits and undid {undone}");
    assert_eq!(
        plan(repo.path(), root, &arguments),
        Ok(expected),
        "seed {seed}: an edit that selects nothing changes the plan"
    );
}

#[test]
fn an_edit_that_changes_the_plan_changes_the_fingerprint() {
    let seeds = std::env::var("WEIR_SEEDS").unwrap_or_else(|_| "0..6".to_owned());
    let (first, end) = seeds.split_once("..").expect("WEIR_SEEDS is a range, such as 0..100");
    (first.parse().unwrap()..end.parse().unwrap()).for_each(check);
}
