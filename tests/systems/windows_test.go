//go:build systems && windows

package systems_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"
)

const state = `{"cookies": [{"name": "user", "value": "a", "domain": "shop.test", "path": "/"}], "origins": []}`

// A file's mode means nothing on Windows, and a folder outside the user's own is often open to every account.
func TestFilesWithSecretsAreOnlyTheUsers(t *testing.T) {
	u := newUser(t, "")
	open := must(windows.SecurityDescriptorFromString("D:(A;OICI;FA;;;WD)"))
	everyone, _, _ := open.DACL()
	if err := windows.SetNamedSecurityInfo(u.home, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION, nil, nil, everyone, nil); err != nil {
		t.Fatal(err)
	}
	u.run("state", "import", "shop", u.write("in.json", state))
	u.run("state", "export", "shop", u.path("out.json"))

	self := must(windows.GetCurrentProcessToken().GetTokenUser()).User.Sid
	for _, name := range []string{"out.json", ".openclaw/sandbox-browser/secret", ".openclaw/sandbox-browser/service.json"} {
		security := must(windows.GetNamedSecurityInfo(u.path(name), windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION))
		list, _, _ := security.DACL()
		for i := range uint32(list.AceCount) {
			var entry *windows.ACCESS_ALLOWED_ACE
			if err := windows.GetAce(list, i, &entry); err != nil {
				t.Fatal(err)
			}
			if who := (*windows.SID)(unsafe.Pointer(&entry.SidStart)); !who.Equals(self) && !who.IsWellKnown(windows.WinLocalSystemSid) {
				t.Errorf("%s is open to %s", name, who)
			}
		}
	}
}

func TestTheNameOfADeviceIsRefused(t *testing.T) {
	u := newUser(t, "")
	u.fail("device", "create-profile", "--name", "nul")
	u.fail("device", "state", "import", "con", u.write("in.json", state))
}

// Windows replaces no file that is open, as one is while a scanner or another command reads it.
func TestAStoredFileIsReplacedWhileOthersReadIt(t *testing.T) {
	u := newUser(t, "")
	u.run("create-profile", "--name", "first")
	path, done := u.path(".openclaw/sandbox-browser/profiles.json"), make(chan error)
	reader := must(os.Open(path))
	defer reader.Close()
	go func() {
		_, err := u.try("create-profile", "--name", "second")
		done <- err
	}()
	eventually(t, "the new file waits", func() bool {
		for _, entry := range must(os.ReadDir(u.path(".openclaw/sandbox-browser"))) {
			if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), ".profiles.json-") && info.Size() > 0 {
				return true
			}
		}
		return false
	})
	reader.Close()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	u.find("second", string(must(os.ReadFile(path))))
}

func TestTheServiceLeavesTheDirectoryThatItWasStartedFrom(t *testing.T) {
	u := newUser(t, "")
	top := u.dir
	u.dir = filepath.Dir(u.write("project/notes.txt", ""))
	u.as(t, "OPENCLAW_HOME=..").run("profiles")
	first := u.servicePID()
	if err := os.RemoveAll(u.dir); err != nil {
		t.Fatal(err)
	}
	u.dir = top
	if u.run("profiles"); u.servicePID() != first {
		t.Error("a relative OPENCLAW_HOME led the service elsewhere")
	}
}

// An agent's shell and an SSH session each end the processes of their job.
func TestTheServiceOutlastsAJobThatLetsItOut(t *testing.T) {
	u := newUser(t, "")
	for _, flags := range []uint32{0, windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK} {
		u.run("service", "stop")
		u.startServiceInAJob(flags)
	}
	first := u.servicePID()
	if u.run("profiles"); u.servicePID() != first {
		t.Error("the service ended with the job")
	}
}

// startServiceInAJob runs a command in a job with these limits, and then ends the job.
func (u *user) startServiceInAJob(flags uint32) {
	job := must(windows.CreateJobObject(nil, nil))
	defer windows.CloseHandle(job) //nolint:errcheck // Only frees a handle.
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = flags
	must(windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))))

	// This command starts the service only once it has read its input.
	command := u.command(u.t.Context(), "login", "add", "shop", "--url", "https://shop.test", "--store", "file")
	input := must(command.StdinPipe())
	if err := command.Start(); err != nil {
		u.t.Fatal(err)
	}
	var joinErr error
	err := command.Process.WithHandle(func(process uintptr) { joinErr = windows.AssignProcessToJobObject(job, windows.Handle(process)) })
	must(input.Write([]byte("ada\r\nsecret\r\n")))
	if err := errors.Join(err, joinErr, input.Close(), command.Wait(), windows.TerminateJobObject(job, 1)); err != nil {
		u.t.Fatal(err)
	}
}
