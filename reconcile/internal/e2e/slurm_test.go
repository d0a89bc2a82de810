//go:build linux && cgo

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
)

func TestStepsOutliveAFailoverAndAnAgentsRestart(t *testing.T) {
	etcd := storetest.Start(t, "http").Address
	c := newOutage(t)
	first, second := c.startPeer(".clusterctl", etcd), c.startPeer("second", etcd)
	servers := strings.TrimSpace(c.read(".clusterctl/endpoint")) + "," + strings.TrimSpace(c.read("second/endpoint"))
	c.write("join.token", c.run("token", "create", "--role", "join", "nodes"))
	joining := []string{"--server", servers, "--token-file", "join.token", "--advertise", "127.0.0.1"}
	c.startNode("n1", joining...)
	agent := c.startNode("n2", joining...)
	c.installSlurm().want(t, c.folder, `sbatch -N2 -J train -o out <<'END'
#!/bin/bash
srun --label bash -c 'echo before; touch up.$SLURM_PROCID; await test -e go; seq 1000 | tail -1; exit $SLURM_PROCID' 2>/dev/null | sort -s -k1,1
echo "srun: ${PIPESTATUS[0]}"
srun -N1 -w n2 echo another step
END
await test -e up.0 -a -e up.1`, "Submitted batch job 1\n")

	first.kill()
	agent.kill()
	c.write("go", "")
	c.await("the successor to lead", func() bool { return c.answers(second) })
	c.launch(c.agentCommand("n2", joining...))
	c.run(second.call("wait", "train")...)
	if got, want := c.read("out"), "0: before\n0: 1000\n1: before\n1: 1000\nsrun: 1\nanother step\n"; got != want {
		t.Errorf("the job printed %q, want %q", got, want)
	}
}

func TestCtrlCEndsAnSrunWhoseServerIsAway(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	server := c.startServerWithAgent()
	command := c.installSlurm().shell(t, c.folder, `exec srun --hold true 2>err`)
	c.must(command.Start())
	c.await("srun to wait", func() bool { return strings.Contains(c.read("err"), "queued") })
	server.kill()
	c.await("srun to give up", func() bool {
		_ = command.Process.Signal(os.Interrupt)
		return strings.Contains(c.read("err"), "job 1 may not have ended")
	})
	if command.Wait() == nil {
		t.Error("srun has succeeded")
	}
}

func TestAnEvictionSendsSlurmsSignalFirst(t *testing.T) {
	// The saver ignores SIGTERM, and runs until it is warned.
	const saver = `[ "$SLURM_RESTART_COUNT" ] && exec echo resumed
trap '' TERM; trap 'echo saved; scontrol requeue $SLURM_JOB_ID; exit 1' USR2; touch ready; await false`
	for signal, command := range map[string]string{"USR2@90": "srun bash saver 2>/dev/null", "B:USR2@90": ". ./saver"} {
		t.Run(signal, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			c.write("main.hcl", fmt.Sprintf(lendingCluster, "10m"))
			c.write("saver", saver)
			c.write("job.sh", "#!/bin/bash\n"+command+"\n")
			c.startServerWithAgent()
			c.run("apply", "--auto-approve")
			c.installSlurm().want(t, c.folder, `id=$(sbatch --parsable -p guest -t 60 -o out --signal=`+signal+` job.sh)
				await test -e ready
				srun -Q -p owner echo the owner ran
				outcome $id; cat out`, "the owner ran\nCOMPLETED|0:0\nsaved\nresumed\n")
		})
	}
}

func TestWhatOnlyOurSlurmCommandsDo(t *testing.T) {
	t.Parallel()
	c, site := newSlurmCluster(t)
	c.must(os.Symlink(binary, c.path("slurm-bin/clusterctl")))
	for _, row := range []struct{ name, script, want string }{
		{"users' text stays text", `text='$(touch hit) $(HOME) ` + "`touch hit`" + `;"touch" hit'
			printf '#!/bin/sh\nsrun printf "%%s\\n" "$1" "$SLURM_JOB_NAME" "$V"\n' >job.sh; mkdir "$text"
			sbatch -WQ -J "$text" --comment "$text" -D "$text" -o '%x.out' --export="ALL,V=$text" job.sh "$text"
			grep -cxF "$text" "$text/$text.out"; find . -name hit`, "3\n"},
		{"one task of an array is requeued", `sbatch -WQ -a 1-2 -o %a.out <<'END'
#!/bin/bash
show RESTART_COUNT
[ $SLURM_ARRAY_TASK_ID = 1 ] && await test -e 1.again && exit
[ "$SLURM_RESTART_COUNT" ] && exec touch 1.again
scontrol requeue $SLURM_JOB_ID; sleep 600
END
			grep RESTART 1.out 2.out`, "1.out:RESTART_COUNT=unset\n2.out:RESTART_COUNT=unset\n2.out:RESTART_COUNT=1\n"},
		{"the ranks of a killed srun end before the next step", `batch -N2 <<'END'
#!/bin/bash
srun --overlap bash -c 'touch bystander.$SLURM_PROCID; await test -e end' &
bystander=$!
srun sh -c 'exec flock lock.$SLURM_PROCID sh -c "touch up.$SLURM_PROCID; sleep 600"' &
await test -e up.0 -a -e up.1 -a -e bystander.0 -a -e bystander.1
kill -9 $!; wait $!
srun sh -c 'flock -w 60 lock.$SLURM_PROCID echo alone'
touch end; wait $bystander
END`, "alone\nalone\nsbatch: 0\n"},
		{"other jobs get no variable of Slurm's", `srun clusterctl run -- env | grep -c ^SLURM`, "0\n"},
		{"the commands are found without the shell's PATH", `sbatch -WQ -N2 --export=NONE -o out --wrap 'srun sh -c "scontrol show hostnames | wc -l"'; cat out`, "2\n2\n"},
		{"a login shell finds them too", `printf '#!/bin/bash -l\nsrun scontrol show hostnames\n' >job.sh; sbatch -WQ -w n2 -o out job.sh; tail -1 out`, "n2\n"},
		{"nothing is dropped in silence", `sbatch --hint=compute_bound --hint=nomultithread --wrap true --test-only 2>&1 | grep -c warning.*--hint
			sbatch --licenses=matlab --wrap true 2>&1; for how in "srun --mpi=pmix" "SLURM_MPI_TYPE=pmi2 srun"; do env $how true 2>&1 | cut -d: -f1-3; done`,
			"1\nsbatch: error: the option --licenses is not supported\nsrun: error: --mpi=pmix\nsrun: error: --mpi=pmi2\n"},
		{"the block of --test-only is a job", `first=$(sbatch --parsable --hold --wrap true)
			printf '#!/bin/sh\n#SBATCH -N2 --gres=gpu:a100:1 -t 10 -p short --signal=B:USR1@30\necho "$1"\n' >train.sh; chmod +x train.sh
			sbatch --test-only -d afterok:$first train.sh '${x}' >job.hcl
			id=$(clusterctl submit job.hcl); clusterctl wait $id >/dev/null; cat slurm-$id.out; grep -c "^# .* job $first" job.hcl`, "${x}\n1\n"},
		{"a script's directives are not ignored", `printf '#!/bin/sh\n#SBATCH --gres=gpu:1\ntrue\n' >job.sh; chmod +x job.sh
			for words in "submit job.sh" "submit -- ./job.sh" "run -- bash job.sh"; do clusterctl $words 2>&1 | grep -c 'with sbatch'; done`, "1\n1\n1\n"},
		{"a time limit ends the steps too", `id=$(sbatch --parsable -N2 --hold --wrap 'srun sleep 600')
			clusterctl update $id --time-limit 1s --paused=false >/dev/null; outcome $id State`, "TIMEOUT\n"},
		{"a script that requeues itself at its time limit goes on", `id=$(sbatch --parsable -N2 -o out <<'END'
#!/bin/bash
[ "$SLURM_RESTART_COUNT" ] && exec echo resumed
trap 'clusterctl update $SLURM_JOB_ID --time-limit 1h >/dev/null; scontrol requeue $SLURM_JOB_ID; exit 15' TERM
clusterctl update $SLURM_JOB_ID --time-limit 1s >/dev/null; sleep 600 & wait
END
			); outcome $id; cat out`, "COMPLETED|0:0\nresumed\n"},
		{"with --signal=TERM, a cancel still reaches the script", `id=$(sbatch --parsable --signal=TERM@60 --wrap 'trap "touch cleaned; exit" TERM; touch up; sleep 600 & wait')
			await test -e up; scancel $id; outcome $id State; ls cleaned`, "CANCELLED\ncleaned\n"},
		{"printed variables hold no token", `sbatch -WQ -N2 -J quiet -o out --wrap 'env; srun env; srun squeue -h -n quiet -o listed'
			grep -c cctl_ out; grep -cx listed out`, "0\n2\n"},
		{"a job from inside another has none of its variables", `echo 'env | grep -e ^SLURM -e _TOKEN | cut -d= -f1 | sort >$1' >names
			sbatch -WQ --wrap 'sh names plain'
			sbatch -WQ -a 1 -n1 --ntasks-per-node=1 --gpus-per-task=1 -c1 --mem=50 -A a --open-mode=append -m cyclic --wrap 'srun sbatch -WQ --wrap "sh names inner"'
			diff plain inner && echo same`, "same\n"},
		{"install replaces no other program", `mkdir bin; echo theirs >bin/srun; clusterctl slurm install bin 2>&1 | grep -c exists; ls bin; cat bin/srun`, "1\nsrun\ntheirs\n"},
	} {
		t.Run(row.name, func(t *testing.T) { site.want(t, t.TempDir(), row.script, row.want) })
	}
	c.await("the jobs' folders of commands to go", func() bool {
		left, _ := filepath.Glob(c.path("work/.*.bin"))
		return len(left) == 0
	})
}

func TestASlurmJobRunsInItsReservation(t *testing.T) {
	t.Parallel()
	c, site := newSlurmCluster(t)
	c.write("main.hcl", slurmLookalike+fmt.Sprintf(`
		reservation "course" {
		  queues   = [queue.short]
		  hosts    = ["n2"]
		  start    = %q
		  end      = %q
		}`, time.Now().Add(-time.Minute).Format(time.RFC3339), time.Now().Add(time.Hour).Format(time.RFC3339)))
	c.run("apply", "--auto-approve")
	site.want(t, c.folder, `srun --reservation=course printenv SLURMD_NODENAME SLURM_JOB_PARTITION`, "n2\nshort\n")
}

func TestPyxisOptionsRunAnImage(t *testing.T) {
	c := newImageCluster(t)
	c.startNode("n1")
	c.startNode("n2")
	ref, _ := c.push("train:v1", "1")
	c.installSlurm().want(t, c.folder, `mkdir data; echo 42 >data/answer; export MINE=kept
		image=--container-image=`+strings.Replace(ref, "/", "#", 1)+`
		sbatch -WQ -N2 -o steps.out --wrap "srun $image --container-mounts=./data:/data:ro --container-workdir=/data sh -c 'echo \$SLURM_PROCID \$MINE \$(cat /version answer)'"
		sort steps.out
		sbatch -WQ $image -o script.out --wrap 'cat /version data/answer; exit 3'; echo $?
		cat script.out`, "0 kept 1 42\n1 kept 1 42\n3\n1\n42\n")
	c.wantNothingLeft()
}

func TestSlurmJobsOutliveTheRotationOfTheirUsersToken(t *testing.T) {
	t.Parallel()
	c, site := newSlurmCluster(t)
	user := strings.TrimSpace(c.run("run", "--", "id", "-un"))
	c.write("old.token", c.run("token", "create", "--role", "user", user))
	site.want(t, c.folder, `export CLUSTERCTL_TOKEN_FILE=old.token
		sbatch -N2 -o out --wrap "srun sh -c 'touch up.\$SLURM_PROCID; until [ -e go ]; do sleep 0.05; done' && srun -N1 echo another step"
		sbatch -d afterok:2 -o out --open-mode=append --wrap 'srun echo the job that waited'
		await test -e up.0 -a -e up.1`, "Submitted batch job 2\nSubmitted batch job 3\n")
	c.run("token", "revoke", user)
	c.write("go", "")
	site.want(t, c.folder, "outcome 3; cat out", "COMPLETED|0:0\nanother step\nthe job that waited\n")
}
