package inherit

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

var systemFolders = strings.Fields(`/usr/local/sbin /usr/local/bin /usr/sbin /usr/bin /sbin /bin`)

// holdsInstalledPrograms tells the system's folders, and the shims of version managers such as pyenv.
// A node runs its own programs, also where they are scripts.
func holdsInstalledPrograms(folder string) bool {
	return slices.Contains(systemFolders, folder) || path.Base(folder) == "shims"
}

// AttachScripts gives each job whose command is a shell script that script as it is now. A script
// that was found in PATH is then named by its path, as a shell would name it in $0. It returns the
// scripts that are too large for that. Whatever it cannot read here is left for the node to find.
func (s Shell) AttachScripts(jobs []api.Submission) (tooLarge []string) {
	if !s.hasNodePaths() {
		return nil
	}
	contents := map[string]schema.Script{}
	// take returns the script that a command runs, if any, and the command that names it.
	take := func(spec *schema.JobSpec) (schema.Script, []string) {
		name, file, found := s.locateScript(spec)
		if !found {
			return nil, nil
		}
		script, isRead := contents[file]
		if !isRead {
			script = readScript(file)
			contents[file] = script
		}
		switch call, canStandIn := script.Call(spec.Command); {
		case !canStandIn:
		case len(script) <= schema.MaxScriptBytes:
			command := slices.Clone(spec.Command)
			command[call.Word] = name
			return script, command
		case !slices.Contains(tooLarge, file):
			tooLarge = append(tooLarge, file)
		}
		return nil, nil
	}
	for index := range jobs {
		job := &jobs[index]
		for _, group := range job.Spec.TaskGroups() {
			switch script, command := take(group.Spec); {
			case script == nil:
			case group.Role == "":
				job.Script, job.Spec.Command = script, command
			default:
				attachToRole(job, group.Role, script, command)
			}
		}
	}
	return tooLarge
}

func attachToRole(job *api.Submission, name schema.RoleName, script schema.Script, command []string) {
	if job.RoleScripts == nil {
		job.RoleScripts = map[schema.RoleName]schema.Script{}
	}
	job.RoleScripts[name] = script
	job.Spec = job.Spec.WithRoles(func(each schema.RoleName, role *schema.Role) {
		if each == name {
			role.Command = command
		}
	})
}

// ScriptFile returns the file here that a job's command runs, unless that is an installed program.
func (s Shell) ScriptFile(job *schema.JobSpec) (file string, isFound bool) {
	_, file, isFound = s.locateScript(job)
	return file, isFound
}

// locateScript returns the file here that a job may run as a script, and the name for it in the command.
func (s Shell) locateScript(job *schema.JobSpec) (name, file string, found bool) {
	word, found := schema.ScriptWord(job.Command)
	if !found || strings.Contains(job.Command[word], "$(") {
		return "", "", false
	}
	for _, name := range s.candidates(job, word) {
		file := name
		if !path.IsAbs(name) {
			if job.Workdir == "" { // The task's own folder is empty.
				continue
			}
			file = job.Workdir + "/" + name // Cleaning would misread ".." after a link.
		}
		// A shell reads its script, and only a program needs to be executable.
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && (word > 0 || info.Mode()&0o111 != 0) {
			return name, file, !holdsInstalledPrograms(path.Dir(file))
		}
	}
	return "", "", false
}

// candidates returns the paths that a word of the command may stand for, in the order in which a node tries them.
func (s Shell) candidates(job *schema.JobSpec, word int) (names []string) {
	name := job.Command[word]
	if job.Image != "" && !isInWorkdir(name, word > 0) {
		return nil
	}
	if word > 0 || strings.Contains(name, "/") {
		return []string{name}
	}
	folders, isOwn := job.Env["PATH"]
	if !isOwn {
		folders = s.Env["PATH"]
	}
	// An env_file, which only the node reads, may set another PATH. A Mac's programs are not the node's.
	if !isOwn && job.EnvFile != "" || s.OS != "linux" || folders == "" {
		return nil
	}
	for folder := range strings.SplitSeq(folders, ":") {
		if folder == "" {
			folder = "."
		}
		names = append(names, strings.TrimSuffix(folder, "/")+"/"+name)
	}
	return names
}

// isInWorkdir reports whether a word names a file below the workdir. A container takes any other from its image or a mount.
func isInWorkdir(name string, isShellArgument bool) bool {
	return filepath.IsLocal(name) && (isShellArgument || strings.Contains(name, "/"))
}

// readScript reads at most a byte more than a script may have, and returns nil if it cannot.
func readScript(name string) schema.Script {
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, schema.MaxScriptBytes+1))
	if err != nil {
		return nil
	}
	return content
}
