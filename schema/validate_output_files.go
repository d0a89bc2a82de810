package schema

import (
	"path"
	"regexp"
	"strings"
	"sync"
)

// foreignPattern finds Slurm's patterns, such as %j or %4a, and our variables as a shell would write them.
var foreignPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`%[0-9]*[AaJjNntux](\b|_)|\$\{?CLUSTERCTL_\w*`)
})

func (at place) outputFiles(job *JobSpec) {
	at.in("output").outputFile(job.Output, job)
	at.in("error").outputFile(job.Error, job)
}

func (at place) outputFile(file string, job *JobSpec) {
	if !at.text(file) || file == "" {
		return
	}
	if last := file[strings.LastIndexByte(file, '/')+1:]; last == "" || last == "." || last == ".." {
		at.report("Not a file", `%.80q is a folder. Name a file in it, as in "logs/$(CLUSTERCTL_JOB_ID).out".`, file)
	}
	if strings.HasPrefix(file, "~") {
		at.report("Invalid path", `No shell reads %.80q, so "~" would be a folder's name. Write "$(HOME)".`, file)
	} else if !path.IsAbs(file) && !strings.HasPrefix(file, "$(HOME)/") && job.Workdir == "" {
		at.report("Relative path", `The file is written on the node. Start it with "/" or "$(HOME)/", or set the workdir that %.80q is in.`, file)
	}
	if foreign := foreignPattern().FindString(file); foreign != "" {
		at.report("Not a reference", `%.80q would be a part of the file's name. Write "$(CLUSTERCTL_JOB_ID)" for the job's id, and "$(CLUSTERCTL_TASK)" for the task's index.`, foreign)
	}
	for _, match := range referencePattern().FindAllStringSubmatch(file, -1) {
		if !job.mayGet(match[1]) {
			at.report("Unknown variable", "clusterctl sets no %.80s for this job's tasks. Use one that it does, such as $(CLUSTERCTL_JOB_ID) or $(CLUSTERCTL_TASK).", match[1])
		}
	}
}
