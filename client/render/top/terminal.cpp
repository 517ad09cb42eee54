#include "client/render/top/terminal.h"

#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include <array>
#include <clocale>
#include <cwchar>

#include "os/text.h"
#include "os/variables.h"

#define NCURSES_NOMACROS  // such as move, erase and clear
#define NCURSES_WIDECHAR 1
#include <curses.h>

namespace opstat::client::top {
namespace {

std::map<Style, uint32_t> choose_attributes() {
  struct Look {
    Style style;
    attr_t without_colour;
    int16_t foreground;
    int16_t background = -1;
    attr_t with_colour = A_NORMAL;
  };
  const bool colour = os::variable("NO_COLOR").empty() && has_colors() && start_color() == OK &&
                      use_default_colors() == OK;
  std::map<Style, uint32_t> attributes{
      {Style::kPlain, A_NORMAL}, {Style::kFaint, A_DIM}, {Style::kStrong, A_BOLD}};
  for (int16_t pair = 0;
       const Look& look :
       {Look{Style::kAccent, A_BOLD, COLOR_CYAN, -1, A_BOLD},
        Look{Style::kGraph, A_NORMAL, COLOR_GREEN}, Look{Style::kWarning, A_NORMAL, COLOR_YELLOW},
        Look{Style::kHeading, A_UNDERLINE, COLOR_BLACK, COLOR_GREEN},
        Look{Style::kSortedHeading, A_UNDERLINE | A_BOLD, COLOR_BLACK, COLOR_CYAN},
        Look{Style::kSelected, A_REVERSE, COLOR_BLACK, COLOR_CYAN},
        Look{Style::kAlert, A_REVERSE | A_BOLD, COLOR_WHITE, COLOR_RED, A_BOLD}}) {
    if (colour) init_pair(++pair, look.foreground, look.background);
    attributes[look.style] =
        colour ? static_cast<attr_t>(COLOR_PAIR(pair)) | look.with_colour : look.without_colour;
  }
  return attributes;
}

// For a character that the locale lacks, or to which it gives another width than the layout did.
wchar_t stand_in(wchar_t character) {
  constexpr std::wstring_view kDrawn = L"▁▂▃▄▅▆▇█━╸·▼▸±↑↓←→";
  constexpr std::wstring_view kAscii = L"_.:-=+*#=-.v>~^v<>";
  const size_t at = kDrawn.find(character);
  return at == std::wstring_view::npos ? L'?' : kAscii[at];
}

// Adds as much of the text as there is room for, and takes that from the room.
void put(std::string_view given, bool unicode, size_t& room) {
  const std::string text = os::printable(given);
  std::wstring wide;
  for (size_t at = 0; at < text.size();) {
    int32_t code = 0;
    at += static_cast<size_t>(utf8proc_iterate(reinterpret_cast<const uint8_t*>(&text[at]),
                                               static_cast<ssize_t>(text.size() - at), &code));
    const auto character = static_cast<wchar_t>(code);
    const auto width = static_cast<size_t>(utf8proc_charwidth(code));
    if (width > room) {
      wide.append(std::exchange(room, 0), L' ');
      break;
    }
    room -= width;
    if (code < 0x80 || (unicode && wcwidth(character) == static_cast<int>(width))) {
      wide += character;
    } else {
      wide.append(width, stand_in(character));
    }
  }
  addwstr(wide.c_str());
}

std::optional<Key> key_for(bool is_special, wint_t code) {
  using Kind = Key::Kind;
  const std::map<wint_t, Key> special{{KEY_UP, {Kind::kUp}},
                                      {KEY_DOWN, {Kind::kDown}},
                                      {KEY_LEFT, {Kind::kLeft}},
                                      {KEY_RIGHT, {Kind::kRight}},
                                      {KEY_PPAGE, {Kind::kPageUp}},
                                      {KEY_NPAGE, {Kind::kPageDown}},
                                      {KEY_HOME, {Kind::kHome}},
                                      {KEY_END, {Kind::kEnd}},
                                      {KEY_ENTER, {Kind::kEnter}},
                                      {KEY_BACKSPACE, {Kind::kBackspace}},
                                      {KEY_BTAB, {Kind::kBackTab}},
                                      {KEY_F(1), {Kind::kFunction, "?"}},
                                      {KEY_F(3), {Kind::kFunction, "/"}},
                                      {KEY_F(4), {Kind::kFunction, "/"}},
                                      {KEY_F(5), {Kind::kFunction, "t"}},
                                      {KEY_F(6), {Kind::kFunction, "s"}},
                                      {KEY_F(10), {Kind::kFunction, "q"}}};
  const std::map<wint_t, Key> controls{{'\n', {Kind::kEnter}},     {'\r', {Kind::kEnter}},
                                       {'\t', {Kind::kTab}},       {0x1b, {Kind::kEscape}},
                                       {'\b', {Kind::kBackspace}}, {0x7f, {Kind::kBackspace}},
                                       {0x15, {Kind::kEraseLine}}};
  const auto& named = is_special ? special : controls;
  if (named.contains(code)) return named.at(code);
  if (!is_special && code == '\f') clearok(curscr, true);  // Ctrl-L
  if (is_special || code < ' ') return std::nullopt;
  std::array<uint8_t, 4> bytes{};
  const auto length = utf8proc_encode_char(static_cast<int32_t>(code), bytes.data());
  return Key{Kind::kText, std::string(bytes.begin(), bytes.begin() + length)};
}

void follow_size() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
    resize_term(size.ws_row, size.ws_col);
  clearok(curscr, true);
}

}  // namespace

bool is_interactive() {
  return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !os::variable("TERM").empty() &&
         os::variable("TERM") != "dumb";
}

Terminal::Terminal() : signals_([] { endwin(); }) {}

Result<std::unique_ptr<Terminal>> Terminal::open() {
  auto terminal = std::make_unique<Terminal>();
  // NOLINTBEGIN(concurrency-mt-unsafe): ncurses reads the global locale; no thread of ours does yet
  static_cast<void>(setlocale(LC_CTYPE, ""));
  terminal->unicode_ = std::string_view(nl_langinfo(CODESET)) == "UTF-8";
  // NOLINTEND(concurrency-mt-unsafe)
  terminal->screen_ = newterm(nullptr, stdout, stdin);
  if (!terminal->screen_ || !tigetstr("cup")) {
    return fail(
        "cannot draw on a terminal of type '{}'; try TERM=xterm-256color, or `opstat watch`",
        os::printable(os::variable("TERM")));
  }
  constexpr int kEscapeDelayMs = 50;
  cbreak();
  noecho();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(kEscapeDelayMs);
  curs_set(0);
  terminal->attributes_ = choose_attributes();
  return terminal;
}

Terminal::~Terminal() {
  if (!screen_) return;
  endwin();
  delscreen(screen_);
}

Size Terminal::size() { return {static_cast<size_t>(COLS), static_cast<size_t>(LINES)}; }

void Terminal::draw(const ScreenRows& rows) const {
  werase(stdscr);
  for (size_t y = 0; y < std::min(rows.size(), size().height); ++y) {
    wmove(stdscr, static_cast<int>(y), 0);
    size_t room = size().width;
    for (const Span& span : rows[y].spans) {
      attrset(static_cast<int>(attributes_.at(span.style)));
      if (room > 0) put(span.text, unicode_, room);
    }
    attrset(static_cast<int>(attributes_.at(rows[y].rest)));
    addstr(std::string(room, ' ').c_str());
  }
  wrefresh(stdscr);
}

Terminal::Input Terminal::wait() {
  std::array<pollfd, 2> sources{{{STDIN_FILENO, POLLIN, 0}, {wake_descriptor(), POLLIN, 0}}};
  constexpr int kSecondMs = 1000;
  poll(sources.data(), sources.size(), kSecondMs);
  clear_wakes();
  if (sources[0].revents & (POLLHUP | POLLERR | POLLNVAL)) return {{}, SIGHUP};
  if (Signals::take(SIGTSTP)) {
    endwin();
    Signals::suspend();
  }
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    if (Signals::take(number)) return {{}, number};
  }
  if (Signals::take(SIGCONT)) {
    // After SIGSTOP, the shell has had the terminal without our knowing.
    if (!isendwin()) endwin();
    wrefresh(stdscr);
    follow_size();
  }
  if (Signals::take(SIGWINCH)) follow_size();

  Input input;
  wint_t code = 0;
  for (int got = 0; (got = get_wch(&code)) != ERR;) {
    if (const auto key = key_for(got == KEY_CODE_YES, code)) input.keys.push_back(*key);
  }
  return input;
}

}  // namespace opstat::client::top
