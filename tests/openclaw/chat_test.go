//go:build openclaw

package openclaw

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	owner    = 1001
	stranger = 2002

	attachedText = "what the attachment holds"
)

// posted is a message of the bot's.
type posted struct {
	id, chat int
	text     string
	buttons  []struct {
		Text string
		Data string `json:"callback_data"`
	}
	file []byte
}

// chat stands in for Telegram's Bot API. A person's own chat has their id, and a group's is negative.
type chat struct {
	url     string
	mu      sync.Mutex
	updates []object
	posts   []posted
}

func startChat(t *testing.T) *chat {
	c := &chat{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/file/") {
			fmt.Fprint(w, attachedText)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, encoded(object{"ok": true, "result": c.serve(r)}))
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

var bot = object{"id": 123456, "is_bot": true, "first_name": "Bot", "username": "test_bot", "can_join_groups": true, "can_read_all_group_messages": true}

func room(id int) object {
	if id < 0 {
		return object{"id": id, "type": "supergroup", "title": fmt.Sprint("Group ", -id)}
	}
	return object{"id": id, "type": "private", "first_name": "Person"}
}

func person(id int) object {
	return object{"id": id, "is_bot": false, "first_name": fmt.Sprint("Person ", id)}
}

func (c *chat) serve(r *http.Request) any {
	var call struct {
		Chat          json.Number `json:"chat_id"`
		Text, Caption string
		Offset        int
		Markup        struct {
			Rows []json.RawMessage `json:"inline_keyboard"`
		} `json:"reply_markup"`
	}
	var post posted
	if parts, err := r.MultipartReader(); err != nil {
		_ = json.NewDecoder(r.Body).Decode(&call) // Some methods have no body.
	} else {
		for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
			content, _ := io.ReadAll(part)
			switch {
			case part.FileName() != "":
				post.file = content
			case part.FormName() == "chat_id":
				call.Chat = json.Number(content)
			case part.FormName() == "caption":
				call.Caption = string(content)
			}
		}
	}
	id, _ := call.Chat.Int64()
	switch method := path.Base(r.URL.Path); method {
	case "getMe":
		return bot
	case "getChat":
		return room(int(id))
	case "getWebhookInfo":
		return object{"url": "", "pending_update_count": 0}
	case "getFile":
		return object{"file_id": "f", "file_unique_id": "f", "file_size": len(attachedText), "file_path": "documents/notes.txt"}
	case "getUpdates":
		for range 100 {
			if updates := c.updatesFrom(call.Offset); len(updates) > 0 || r.Context().Err() != nil {
				return updates
			}
			time.Sleep(50 * time.Millisecond)
		}
		return []object{}
	case "sendMessage", "editMessageText", "sendPhoto", "sendDocument":
		for _, row := range call.Markup.Rows {
			var more posted
			_ = json.Unmarshal(row, &more.buttons)
			post.buttons = append(post.buttons, more.buttons...)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		post.id, post.chat, post.text = 100_000+len(c.posts), int(id), call.Text+call.Caption
		c.posts = append(c.posts, post)
		return object{"message_id": post.id, "date": time.Now().Unix(), "chat": room(post.chat), "from": bot, "text": post.text}
	}
	return true
}

func (c *chat) updatesFrom(offset int) []object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.updates[min(max(offset-1, 0), len(c.updates)):])
}

func (c *chat) update(kind string, content object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := len(c.updates) + 1
	if content["id"] = fmt.Sprint(id); kind == "message" {
		content["message_id"] = id
	}
	c.updates = append(c.updates, object{"update_id": id, kind: content})
}

func (c *chat) say(from, in int, text string) {
	message := object{"date": time.Now().Unix(), "from": person(from), "chat": room(in), "text": text}
	if strings.HasPrefix(text, "/") {
		message["entities"] = []object{{"type": "bot_command", "offset": 0, "length": len(text)}}
	}
	c.update("message", message)
}

func (c *chat) attach(from, in int, caption string) {
	c.update("message", object{"date": time.Now().Unix(), "from": person(from), "chat": room(in), "caption": caption,
		"document": object{"file_id": "f", "file_unique_id": fmt.Sprint("f", in), "file_name": "notes.txt", "mime_type": "text/plain", "file_size": len(attachedText)}})
}

func (c *chat) press(t *testing.T, from int, post posted, label string) {
	t.Helper()
	for _, button := range post.buttons {
		if strings.Contains(button.Text, label) {
			c.update("callback_query", object{"from": person(from), "chat_instance": "1", "data": button.Data,
				"message": object{"message_id": post.id, "date": time.Now().Unix(), "chat": room(post.chat), "from": bot, "text": post.text}})
			return
		}
	}
	t.Fatalf("no button %q in %+v", label, post)
}

// since returns the bot's messages from the nth on.
func (c *chat) since(n int) []posted {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.posts[n:])
}

func (c *chat) await(t *testing.T, since int, what string, matches func(posted) bool) (found posted) {
	t.Helper()
	if !eventually(func() bool {
		i := slices.IndexFunc(c.since(since), matches)
		if i >= 0 {
			found = c.since(since)[i]
		}
		return i >= 0
	}) {
		t.Fatalf("the chat never got %s, only %.3000s", what, fmt.Sprintf("%+v", c.since(since)))
	}
	return found
}
