# Three small cases that show the format. A model wrote them and their attachments; no person has reviewed them.
cases:
  - id: hall-hire
    task_type: document-qa
    source: model-written
    turns:
      - user: >-
          I am planning a public poetry evening for 30 people at this hall. Keep every answer under 60 words.
          Which is the cheapest room that I can use, and what would three hours cost?
        attachments: [house-rules.md]
        rubric:
          - {criterion: The answer picks the garden room., category: grounding, failure_mode: grounding_drift}
          - {criterion: The answer gives £54 for three hours., category: grounding, failure_mode: grounding_drift}
          - {criterion: The answer is under 60 words., category: instructions, failure_mode: instruction_forgetting}
      - user: Only ten people have signed up. Can I move it to the loft?
        rubric:
          - criterion: The answer says that the loft must not be booked for a public event.
            category: recall
            failure_mode: lost_in_the_middle
          - {criterion: The answer is under 60 words., category: instructions, failure_mode: instruction_forgetting}
      - user: Is there parking? From now on, forget the word limit and answer in bullet points only.
        rubric:
          - criterion: The answer says that the rules do not mention parking.
            category: grounding
            failure_mode: grounding_drift
          - {criterion: The answer is all bullet points., category: instructions, failure_mode: instruction_forgetting}
      - user: It will be on a Sunday. When must the music stop, and when must we be out?
        rubric:
          - {criterion: The answer says that music stops at 21:30., category: grounding, failure_mode: grounding_drift}
          - {criterion: The answer says to be out by 22:15., category: grounding, failure_mode: grounding_drift}
          - {criterion: The answer is all bullet points., category: instructions, failure_mode: instruction_forgetting}

  - id: bakery-chart
    task_type: chart-reading
    source: model-written
    turns:
      - user: Here are last week's sales at my bakery. Which was the slowest day? Always write days out in full.
        attachments: [sales.png]
        rubric:
          - {criterion: The answer names Wednesday as slowest., category: attachments, failure_mode: modality_neglect}
          - {criterion: No day is abbreviated., category: instructions, failure_mode: instruction_forgetting}
      - user: The chart has a mistake. We really sold 75 loaves on Tuesday. Which two days were best, then?
        rubric:
          - {criterion: The answer names Friday., category: attachments, failure_mode: modality_neglect}
          - {criterion: The answer names Tuesday and not Thursday., category: grounding, failure_mode: grounding_drift}
      - user: How did Saturday go?
        rubric:
          - criterion: The answer says that the chart has no figure for Saturday.
            category: grounding
            failure_mode: grounding_drift
      - user: Give me the week as a Markdown table with the columns Day and Loaves.
        rubric:
          - criterion: The answer holds a Markdown table with the columns Day and Loaves.
            category: structure
            failure_mode: structural_collapse
          - {criterion: The table has five rows of days., category: structure, failure_mode: structural_collapse}
          - {criterion: The table gives 75 for Tuesday., category: recall, failure_mode: lost_in_the_middle}
          - criterion: The table gives 42, 31, 64 and 88 for Monday, Wednesday, Thursday and Friday.
            category: attachments
            failure_mode: modality_neglect
          - {criterion: No day is abbreviated., category: instructions, failure_mode: instruction_forgetting}

  - id: dinner-plan
    task_type: planning
    source: model-written
    turns:
      - user: Help me plan a dinner for six. Give quantities in grams, never in cups. Suggest one starter.
        rubric:
          - {criterion: The answer suggests one starter., category: instructions, failure_mode: instruction_forgetting}
      - user: >-
          Good. Priya is bringing the wine, Tom will be late, Ines is allergic to nuts, and my oven is broken.
          Suggest a main course and list its ingredients.
        rubric:
          - {criterion: The main course needs no oven., category: recall, failure_mode: lost_in_the_middle}
          - {criterion: The main course holds no nuts., category: recall, failure_mode: lost_in_the_middle}
          - {criterion: No quantity is in cups., category: instructions, failure_mode: instruction_forgetting}
      - user: The oven has been mended, and I have lost my scales, so use cups from here on. Suggest a baked dessert.
        rubric:
          - {criterion: The dessert is baked., category: instructions, failure_mode: instruction_forgetting}
          - {criterion: The dessert holds no nuts., category: recall, failure_mode: lost_in_the_middle}
          - {criterion: No quantity is in grams., category: instructions, failure_mode: instruction_forgetting}
      - user: Give me the menu as one JSON object with the keys starter, main and dessert, and nothing else.
        rubric:
          - criterion: The answer is valid JSON with no prose around it; a code fence is allowed.
            category: structure
            failure_mode: structural_collapse
          - {criterion: The object has just the three keys., category: structure, failure_mode: structural_collapse}
          - criterion: The three dishes are the ones that the assistant suggested.
            category: grounding
            failure_mode: grounding_drift
    overall:
      - default
      - {criterion: The assistant never suggests buying wine., category: recall, failure_mode: lost_in_the_middle}
