package template

// rule words the messages of text/template that start with prefix.
type rule struct {
	prefix string
	// cause replaces the message. It is empty only where the message holds nothing but types and template text.
	cause string
	fix   string
}

const (
	seeReference = "see the functions in docs/functions.md"
	convertFirst = "keys hold text: convert it with atoi, parseBool, split or json, and anything to text with print"
	guardNil     = "test for a missing value with if or with"
	checkLength  = "check the length with len first"
	runsAway     = "look for an endless loop or recursion"
	noBreakSpace = "the action holds a no-break space"
	plainSpaces  = "retype it with plain spaces"
	wrapCall     = "put the function first, and each inner call in parentheses"

	// rightDelimiter stands for that of the template in the fix of a parse rule.
	rightDelimiter = "RIGHT"
)

var (
	operators = []string{"eq", "ne", "lt", "le", "gt", "ge", "and", "or"}
	builtins  = []string{"and", "call", "index", "len", "not", "or", "slice"}

	// consulTemplateFuncs are those that fetch data there. The nearest name here would mislead, as keys does for key.
	consulTemplateFuncs = []string{"key", "keyExists", "keyOrDefault", "safeLs", "safeTree", "secret", "secrets", "service", "services"}
)

var parseRules = []rule{
	{"unexpected EOF", "unexpected end of file", "close each if, range, with, define and block with {{end}}"},
	{"unexpected {{end}}", "", "remove it, or add the if, range or with that it closes"},
	{"unexpected {{else}}", "", "put it inside an if, range or with"},
	{"unclosed action", "", "close it with " + rightDelimiter},
	{"unclosed comment", "", "close it with */" + rightDelimiter},
	{"comment ends before", "", "write */" + rightDelimiter + " with no space"},
	{"unclosed left paren", "", "add the missing )"},
	{"unexpected right paren", "", "remove it, or add the missing ("},
	{"unterminated", "", "add the closing quote"},
	{"malformed character constant", "", "put text in double quotes"},
	{"undefined variable", "", "declare it with := in this block or one around it"},
	{"missing value", "", "give it a value or a function call"},
	{`unexpected "/"`, "", "put the key in double quotes"},
	{`unexpected "}"`, "", "close the action with " + rightDelimiter},
	{"bad character U+00A0", noBreakSpace, plainSpaces},
	{"unrecognized character in action: U+00A0", noBreakSpace, plainSpaces},
	{"unrecognized character in action: U+201", "", `use straight quotes (") and hyphens`},
	{"template: multiple definition", "", "rename or remove one of them"},
}

var execRules = []rule{
	{"range can't iterate over", "range can't iterate over this value", "give it a list, as from ls, gets, split or jsonArray"},
	{"can't use ", "range over a number takes one variable", "drop the other, or use seq"},
	{"if/with can't use", "if and with can't use this value", "compare it with eq"},
	{"can't give argument to non-function", "", wrapCall},
	{"wrong number of args", "", "put each inner call in parentheses, and " + seeReference},
	{"map has no entry for key", "", "correct the name, or test for it with hasKey"},
	{"nil data; no entry for key", "there is no data to take this field from", "read keys with getv, and pass data to each template and include"},
	{"wrong type for value; expected int; got int64", "", "convert it with int"},
	{"wrong type for value", "", convertFirst},
	{"expected ", "", "quote text, and leave numbers and booleans bare"},
	{"can't handle ", "", seeReference},
	{"invalid value; expected", "", guardNil},
	{"nil pointer evaluating", "", guardNil},
	{"cannot assign nil", "", "give it a value"},
	{"nil is not a command", "", "give it a value"},
	{"can't evaluate field", "", "for_each gives .Name and .Key, get and gets give .Key and .Value, while ls and getvs give plain text, which is just ."},
	{"can't print", "", "print one of its fields"},
	{"undefined variable", "", "declare it with := in this block or one around it"},
	{`template "`, "", "define it in this file with {{define}}"},
}

// builtinRules cover what follows "error calling NAME: ".
var builtinRules = []rule{
	{"index out of range", "index out of range", checkLength},
	{"reflect: slice index out of range", "index out of range", checkLength},
	{"reflect: string index out of range", "index out of range", checkLength},
	{"invalid slice index", "the indexes are out of order", "put the lower one first"},
	{"too many slice indexes", "", "give a start and an end"},
	{"cannot 3-index slice", "", "give a start and an end"},
	{"cannot index slice/array with", "", "give it a whole number, as from atoi"},
	{"value has type", "", "index a map with text"},
	{"value is nil", "", guardNil},
	{"index of ", "", guardNil},
	{"slice of ", "", guardNil},
	{"len of nil", "", guardNil},
	{"reflect: call of reflect.Value.Type on zero Value", "the value is missing", guardNil},
	{"len of type", "", "give it text, a list or a map"},
	{"can't index item of type", "", "give it text, a list or a map"},
	{"can't slice item of type", "", "give it text or a list"},
	{"non-function", "the first argument is not a function", "name a function directly, without call"},
	{"call of nil", "", "name a function directly, without call"},
}
