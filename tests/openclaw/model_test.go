//go:build openclaw

package openclaw

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

type object = map[string]any

// prompt is a request to the model's API, which waits for the test to answer it.
type prompt struct {
	Messages []struct {
		Role       string
		Content    json.RawMessage
		ToolCallID string `json:"tool_call_id"`
	}
	Tools []struct {
		Function struct {
			Name, Description string
			Parameters        struct {
				Properties map[string]struct{ Enum []string }
			}
		}
	}
	body   string
	answer chan object
}

// startModel stands in for an API of chat completions.
func startModel(t *testing.T) (url string, prompts chan *prompt) {
	prompts = make(chan *prompt)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body json.RawMessage
		p := &prompt{answer: make(chan object, 1)}
		if json.NewDecoder(r.Body).Decode(&body) != nil || json.Unmarshal(body, p) != nil {
			http.NotFound(w, r)
			return
		}
		p.body = string(body)
		delta, finish := object{"content": "Fine."}, "stop"
		if len(p.Tools) > 0 { // The others ask for titles and summaries.
			select {
			case prompts <- p:
			case <-r.Context().Done():
				return
			}
			select {
			case delta = <-p.answer:
			case <-r.Context().Done():
				return
			}
		}
		if delta["role"] = "assistant"; delta["tool_calls"] != nil {
			finish = "tool_calls"
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, choice := range []object{{"delta": delta}, {"delta": object{}, "finish_reason": finish}} {
			choice["index"] = 0
			fmt.Fprintf(w, "data: %s\n\n", encoded(object{"id": "c", "object": "chat.completion.chunk", "model": "scripted", "choices": []object{choice},
				"usage": object{"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}}))
		}
		fmt.Fprint(w, "data: [DONE]\n\n")
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL + "/v1", prompts
}

func encoded(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// textOf reads a message's content, which is a string or a list of parts.
func textOf(content json.RawMessage) (text string) {
	var parts []struct{ Text string }
	if json.Unmarshal(content, &text) != nil && json.Unmarshal(content, &parts) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text
}

// resultOf returns the text of a tool's result, and the messages that follow it.
func (p *prompt) resultOf(call string) (text, following string) {
	for i, message := range p.Messages {
		if message.Role == "tool" && strings.Contains(message.ToolCallID, call) {
			return textOf(message.Content), encoded(p.Messages[i+1:])
		}
	}
	return "", ""
}
