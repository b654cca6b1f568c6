//! Kernels: plain, overloaded, and templates with their instances.

use super::{Generator, Scope, features::Sharing};
use crate::case::{Kernel, TypeId};

const BOUNDS: &str =
    "«¦¦¦__launch_bounds__(«128¦int{256}¦($TRUE) ? 64 : 32¦128, 2»)¦__maxnreg__(64)¦
    __cluster_dims__(2, 1, 1)»";

#[derive(Clone)]
struct Parameter {
    ty: String,
    name: String,
    mentions: Option<TypeId>,
    is_supported: bool,
}

struct Body {
    text: String,
    uses_dynamic_shared: bool,
    function_addresses: Vec<String>,
}

/// A template argument, with the text that it leaves in a symbol.
#[derive(Clone)]
struct Argument {
    spelling: String,
    mangled: String,
}

impl Generator {
    pub(super) fn add_kernel(&mut self) {
        self.kernels_left -= 1;
        let name = format!("k{}", self.number());
        // Templates and overloads make several kernels, and a case must stay small.
        let has_room = self.case.kernels.len() + self.kernels_left < 4;
        match self.dice.below(10) {
            0..=2 if has_room => self.add_template(&name),
            3 if has_room => self.add_overloads(&name),
            _ => self.add_plain_kernel(&name),
        }
    }

    fn add_plain_kernel(&mut self, name: &str) {
        let scope = self.scope();
        let parameters = self.parameters();
        let body = self.body();
        let list = declare(&parameters);
        let head = self.expand(&format!(
            "«$GLOBAL void {BOUNDS} {name}({list})¦{BOUNDS} $GLOBAL void {name}({list})¦
              void $GLOBAL «{name}¦odd:({name})»({list})¦
              odd:$GLOBAL auto {name}({list}) -> «void¦If<$TRUE, void>::type»»"
        ));
        let text = &body.text;
        let definition = self.expand(&format!(
            r#"«$ATTRIBUTE {head} {text}¦extern "C" {head} {text}¦extern "C" {{ {head} {text} }}¦
                static {head} {text}¦{head}; {head} {text}»"#
        ));
        self.write(&scope, &definition);
        let path = format!("{}{name}", scope.prefix);
        if self.one_in(4) {
            let launcher = self.launcher(&path, &parameters);
            self.write(&Scope::global(), &launcher);
        }
        self.remember(name.to_owned(), format!("&{path}"), &parameters, &body);
    }

    fn add_overloads(&mut self, name: &str) {
        for first in self.distinct(type_arguments(), 2) {
            let mut parameters = self.parameters();
            parameters.insert(0, Parameter::built_in(&first.spelling, "first"));
            let body = self.body();
            let list = declare(&parameters);
            let definition =
                self.expand(&format!("$GLOBAL void {name}({list}, int = $DEFAULT) {}", body.text));
            self.write(&Scope::global(), &definition);
            parameters.push(Parameter::built_in("int", ""));
            let address = format!("static_cast<void (*)({})>(&{name})", declare(&parameters));
            self.remember(format!("{name}{}", first.mangled), address, &parameters, &body);
        }
    }

    fn add_template(&mut self, name: &str) {
        let scope = self.scope();
        let mut parameters = self.parameters();
        let mut body = self.body();
        let (head, arguments, own_statement) = if self.one_in(2) {
            parameters.push(Parameter::built_in(self.dice.pick(&["T", "T*", "const T*"]), "t"));
            ("$TEMPLATE".to_owned(), type_arguments(), "o[4] += (T)o[5];")
        } else {
            let (ty, arguments) = self.value_arguments();
            let head =
                format!("template <{ty} V $MORE_PARAMETERS> «¦C++20:requires requires {{ V; }}»");
            (
                head,
                arguments,
                "«o[4] += (int)V;¦if constexpr ((int)V == 1) o[4] = 1; else o[5] *= 2;»",
            )
        };
        body.text = body.text.replacen("o[0]++;", own_statement, 1);
        let list = declare(&parameters);
        let definition =
            format!("{head} «¦¦static» $GLOBAL void {BOUNDS} {name}({list}) {}", body.text);
        let definition = self.expand(&definition);
        self.write(&scope, &definition);

        let count = self.dice.pick(&[1, 2, 2, 3]);
        for argument in self.distinct(arguments, count) {
            let instance = format!("{name}<{}>", argument.spelling);
            let path = format!("{}{instance}", scope.prefix);
            let mut parameters = parameters.clone();
            for parameter in parameters.iter_mut().filter(|parameter| parameter.name == "t") {
                parameter.ty = parameter.ty.replace('T', &argument.spelling);
            }
            let list = declare(&parameters);
            let mut specialised = None;
            match self.dice.below(6) {
                0 | 1 => {
                    self.write(&scope, &format!("template __global__ void {instance}({list});"))
                }
                2 => {
                    let own = specialised.insert(self.body());
                    let text = format!("template <> $GLOBAL void {instance}({list}) {}", own.text);
                    let text = self.expand(&text);
                    self.write(&scope, &text);
                }
                3 => {
                    let text =
                        format!("void* find{}() {{ return (void*)&{path}; }}", self.number());
                    self.write(&Scope::global(), &text);
                }
                _ => {
                    let launcher = self.launcher(&path, &parameters);
                    self.write(&Scope::global(), &launcher);
                }
            }
            let symbol_part = format!("{name}I{}", argument.mangled);
            let body = specialised.as_ref().unwrap_or(&body);
            self.remember(symbol_part, format!("&{path}"), &parameters, body);
        }
    }

    /// The type of a template's value parameter, and arguments for it.
    fn value_arguments(&mut self) -> (String, Vec<Argument>) {
        match self.dice.below(3) {
            0 => (
                "int".to_owned(),
                arguments(&[("1", "Li1E"), ("-4", "Lin4E"), ("(8 > 2) + 1", "Li2E")]),
            ),
            1 => ("auto".to_owned(), arguments(&[("1", "Li1E"), ("1u", "Lj1E"), ("true", "Lb1E")])),
            _ => {
                let name = format!("Mode{}", self.number());
                self.write(&Scope::global(), &format!("enum class {name} {{ A, B, Same = B }};"));
                let spellings =
                    [format!("{name}::A"), format!("{name}::Same"), format!("({name})2")];
                let mut arguments = Vec::new();
                for (value, spelling) in spellings.into_iter().enumerate() {
                    let mangled = format!("L{}{name}{value}E", name.len());
                    arguments.push(Argument { spelling, mangled });
                }
                (name, arguments)
            }
        }
    }

    fn distinct(&mut self, mut arguments: Vec<Argument>, count: usize) -> Vec<Argument> {
        (0..count).map(|_| arguments.swap_remove(self.dice.below(arguments.len()))).collect()
    }

    /// A host function that launches the kernel. The name is qualified, since a look-up by argument
    /// would instantiate the types behind pointers.
    fn launcher(&mut self, kernel: &str, parameters: &[Parameter]) -> String {
        let mut named = parameters.to_vec();
        for (index, parameter) in named.iter_mut().enumerate() {
            parameter.name = format!("a{index}");
        }
        let names: Vec<_> = named.iter().map(|parameter| parameter.name.as_str()).collect();
        let number = self.number();
        self.expand(&format!(
            "void launch{number}({}) {{ ::{kernel}<<<«2¦dim3{{2, 2}}¦(8 >> 1)», 32>>>({}); }}",
            declare(&named),
            names.join(", ")
        ))
    }

    fn parameters(&mut self) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        for index in 0..self.dice.pick(&[1, 1, 2, 3]) {
            let ty = self.parameter_type();
            let name = if self.one_in(5) { String::new() } else { format!("p{index}") };
            parameters.push(Parameter {
                ty: ty.spelling,
                name,
                mentions: ty.mentions,
                is_supported: true,
            });
        }
        if self.one_in(40) {
            parameters.push(Parameter {
                is_supported: false,
                ..Parameter::built_in("long double", "wide")
            });
        }
        let output = self.expand("«float*¦float* __restrict__¦Pick<$TRUE, float*, int>::type»");
        let place = self.dice.below(parameters.len() + 1);
        parameters.insert(place, Parameter::built_in(&output, "o"));
        parameters
    }

    /// The last kernels take all the statements that still want users.
    fn body(&mut self) -> Body {
        let mut body = Body {
            text: "$OPEN o[0]++;".to_owned(),
            uses_dynamic_shared: false,
            function_addresses: Vec::new(),
        };
        for statement in &mut self.statements {
            if self.dice.below(self.kernels_left + 1) >= statement.uses_wanted {
                continue;
            }
            statement.uses_wanted -= 1;
            body.text += &format!(" {}", statement.pattern);
            body.uses_dynamic_shared |= statement.sharing == Sharing::DynamicShared;
            if statement.sharing == Sharing::FunctionAddress {
                body.function_addresses.push(statement.pattern.clone());
            }
        }
        body.text += " $CLOSE";
        body
    }

    fn remember(
        &mut self,
        symbol_part: String,
        address: String,
        parameters: &[Parameter],
        body: &Body,
    ) {
        self.case.kernels.push(Kernel {
            symbol_part,
            address,
            parameters: parameters.iter().map(|parameter| parameter.mentions).collect(),
            is_supported: parameters.iter().all(|parameter| parameter.is_supported),
            uses_dynamic_shared: body.uses_dynamic_shared,
            function_addresses: body.function_addresses.clone(),
        });
    }
}

impl Parameter {
    fn built_in(ty: &str, name: &str) -> Self {
        Self { ty: ty.to_owned(), name: name.to_owned(), mentions: None, is_supported: true }
    }
}

fn declare(parameters: &[Parameter]) -> String {
    let each: Vec<_> = parameters.iter().map(|p| format!("{} {}", p.ty, p.name)).collect();
    each.join(", ")
}

fn type_arguments() -> Vec<Argument> {
    arguments(&[
        ("float", "f"),
        ("double", "d"),
        ("int", "i"),
        ("unsigned char", "h"),
        ("long", "l"),
        ("long long", "x"),
    ])
}

fn arguments(pairs: &[(&str, &str)]) -> Vec<Argument> {
    let mut arguments = Vec::new();
    for (spelling, mangled) in pairs {
        arguments.push(Argument { spelling: spelling.to_string(), mangled: mangled.to_string() });
    }
    arguments
}
